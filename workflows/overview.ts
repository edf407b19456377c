import { defaultPayloadConverter, RawValue } from "@temporalio/common";
import { defineQuery, setCurrentDetails, setHandler, workflowInfo } from "@temporalio/workflow";
import type { RunExecutionState } from "../protocol/runs/activities.js";
import type { InboxItem } from "../protocol/runs/control.js";
import type { RunEvent } from "../protocol/runs/events.js";
import { STATUS_QUERY } from "../protocol/runs/executions.js";
import { NO_PHASE, phasesOf } from "../protocol/runs/phases.js";
import { RunProgress } from "../protocol/runs/progress.js";
import { buildReport } from "../protocol/runs/report.js";
import type { RunReport } from "../protocol/runs/run.js";
import { FOR_DISPLAY } from "../protocol/runs/signing.js";
import type { RunStatus } from "../protocol/runs/status.js";
import { asMarkdownText, headline, plural } from "../protocol/text.js";
import { formatUsage, sumUsage } from "../protocol/work/usage.js";
import { publishStatus } from "./search-attributes.js";
import { TimelineLabels } from "./timeline-labels.js";

const MAX_PHASES = 50;
const MAX_LISTED_TASKS = 20;
/** Summarizing slows as tasks grow. Above this many, it is done only once a second and when the inbox changes. */
const FEW_TASKS = 200;

function unsigned(value: unknown): RawValue {
  const { metadata, data } = defaultPayloadConverter.toPayload(value);
  return RawValue.fromPayload({ data, metadata: { ...metadata, [FOR_DISPLAY]: new Uint8Array(1) } });
}

function inline(text: string, width: number): string {
  return asMarkdownText(headline(text, width));
}

function commandsFor({ id, kind }: InboxItem): string[] {
  return kind === "question" ? [`stepflow answer ${id} <text>`] : [`stepflow approve ${id}`, `stepflow deny ${id}`];
}

function inboxRow(item: InboxItem): string {
  const { text, choices } = item;
  const commands = commandsFor(item).map((command) => `\`${command}\``);
  return `- ${inline(choices ? `${text} (${choices.join(" / ")})` : text, 300)}: ${commands.join(" or ")}`;
}

function inboxLabel(item: InboxItem): string {
  return `Waiting for you: ${headline(item.text, 60)} • ${commandsFor(item).join(" or ")}`;
}

function section(title: string, rows: string[]): string[] {
  const more = rows.length - MAX_LISTED_TASKS;
  const shown = [...rows.slice(0, MAX_LISTED_TASKS), ...(more > 0 ? [`- and ${more} more`] : [])];
  return rows.length === 0 ? [] : ["", `**${title}**`, "", ...shown];
}

/** Summarizes a run's state from its events, for Temporal's web UI and the `status` query. */
export class Overview {
  private readonly initial: RunExecutionState;
  private readonly progress = new RunProgress();
  private readonly inherited: Set<string>;
  private readonly labels = new TimelineLabels();
  private addedUpAt = 0;
  private shownWaiting: number | undefined;

  constructor(initial: RunExecutionState) {
    this.initial = initial;
    this.inherited = new Set(initial.delegated.map(({ id }) => id));
    for (const [task, usage] of Object.entries(initial.spending)) this.progress.spending.set(task, usage);
    for (const task of initial.delegated) this.progress.inherit(task);
    setHandler(
      defineQuery<RawValue>(STATUS_QUERY),
      () => unsigned(this.report(this.progress.inbox.size > 0 ? "waiting" : "running")),
      { description: "What `stepflow show --json` prints" },
    );
    this.take([]);
  }

  take(events: RunEvent[]): void {
    for (const event of events) {
      // An open channel resubmits its finished steps in each execution. Those tasks are already counted.
      if (event.type !== "task.submitted" || !this.inherited.has(event.task)) this.progress.apply(event);
    }
    const waiting = this.progress.inbox.size;
    const isDue = Date.now() - this.addedUpAt >= 1000 || waiting !== this.shownWaiting;
    if (waiting !== this.shownWaiting) publishStatus(waiting > 0 ? "waiting" : null);
    this.shownWaiting = waiting;
    if (waiting > 0 || isDue || events.some(({ type }) => type === "phase")) this.showLabels();
    if (!isDue && this.progress.tasks.size > FEW_TASKS) return;
    this.addedUpAt = Date.now();
    setCurrentDetails(this.details());
  }

  /** The latest phase that the script has reached. */
  private get phase(): string | null | undefined {
    return [...this.progress.phases].findLast((title) => title !== null);
  }

  private showLabels(): void {
    const items = [...this.progress.inbox.values()].slice(0, MAX_LISTED_TASKS);
    const { phase } = this;
    this.labels.show([...(phase ? [`Phase: ${headline(phase, 60)}`] : []), ...items.map(inboxLabel)]);
  }

  private report(status: RunStatus): RunReport {
    const { script, rehearsal } = this.initial;
    return buildReport({ runId: workflowInfo().workflowId, name: script.name, rehearsal }, this.progress, status);
  }

  private details(): string {
    const { progress, initial, phase } = this;
    const phases = phasesOf(progress, initial.script.meta.phases);
    const rows = phases.slice(-MAX_PHASES).map(({ title, tasks, ended, failed, usage }) => {
      const name = inline(title ?? NO_PHASE, 60);
      const counts = `${ended} of ${tasks.length} ended${failed > 0 ? `, ${failed} failed` : ""}`;
      return `- **${name}**: ${tasks.length > 0 ? `${counts}. ${formatUsage(usage)}.` : "no task yet."}`;
    });
    const ended = phases.reduce((sum, phase) => sum + phase.ended, 0);
    const working = [...progress.tasks.values()].filter(({ state }) => state === "working");
    const total = formatUsage(sumUsage(progress.spending.values()));
    return [
      `${phase ? `**Phase: ${inline(phase, 60)}.** ` : ""}**${ended} of ${plural(progress.tasks.size, "task")} ended.** ${total}.`,
      ...section("Waiting for you", [...progress.inbox.values()].map(inboxRow)),
      ...section(
        "Working",
        working.map(({ kind, role = kind, label }) => `- ${inline(`${role}: ${label}`, 100)}`),
      ),
      ...(rows.length > 0 ? ["", "**Phases**", "", ...rows] : []),
    ].join("\n");
  }
}
