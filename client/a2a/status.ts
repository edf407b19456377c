// A run's status as its A2A caller sees it, computed from the records.
import { readReport, undecided } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { exitCodeOf } from "../../protocol/findings/gate.js";
import type { Json } from "../../protocol/json.js";
import type { InboxItem } from "../../protocol/runs/control.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { TaskState } from "../../protocol/runs/status.js";
import { excerpt, plural, someOf } from "../../protocol/text.js";

const CAUSES_SHOWN = 20;
const TEXT_CHARS = 2000;

const WAITS_FOR_APPROVAL = "An action waits for the approval of this server's operator.";
const PAUSED = "The run is paused until this server's operator resumes it.";
const INTERRUPTED =
  "The run was interrupted. It goes on when this server's operator resumes it or restarts the server.";

export interface CallerStatus {
  state: TaskState;
  /** In milliseconds since 1970. */
  at: number;
  text?: string;
  /** Set while the state is `input-required`. */
  question?: InboxItem;
  /** Set once the run has ended: what its script returned, or `null`. */
  result?: Json;
}

function causesOf({ status, failures, stale, refusals, gate }: RunReport): string {
  const causes = [
    ...failures.map(({ label, error }) => `${label}: ${error}`),
    ...stale.map(({ label, files }) => `${label}: its result may no longer be true, since ${someOf(files)} changed.`),
    ...refusals.map(({ label, action, reason }) => `${label} was refused ${action}: ${reason}`),
    ...(gate?.passed === false ? [`${plural(gate.blocking.length, "finding")} at or above ${gate.failOn}.`] : []),
  ];
  const more = causes.length - CAUSES_SHOWN;
  return [
    status === "partial" ? "The run is partial, so its result is incomplete." : "The run has failed.",
    ...causes.slice(0, CAUSES_SHOWN).map((cause) => `- ${excerpt(cause, TEXT_CHARS)}`),
    ...(more > 0 ? [`And ${more} more.`] : []),
  ].join("\n");
}

/** A task is `completed` only if `stepflow run` would have exited with 0. */
function finalStatus(report: RunReport, at: number): CallerStatus {
  const { status, value: result } = report;
  if (status === "stopped") return { state: "canceled", at, result };
  if (exitCodeOf(report) === 0) return { state: "completed", at, result };
  return { state: "failed", at, result, text: causesOf(report) };
}

/**
 * Follows a run's status. The changes follow from the events one by one, and not from when they are read, so every feed
 * of a run gives the same ones in the same order.
 */
export class StatusFeed {
  current: CallerStatus;
  private readonly folder: RunFolder;
  private readonly progress = new RunProgress();
  /** The items that were decided before the feed began, which the events may still show as open. */
  private readonly decided = new Set<string>();
  private offset = 0;
  private endedTasks = 0;
  private latest: RunEvent | undefined;
  /** The latest phase, log line or count of ended tasks. */
  private note: string | undefined;
  /** Why the run does not work now, if it is paused or interrupted. */
  private halt: string | undefined;

  constructor(folder: RunFolder) {
    this.folder = folder;
    this.current = { state: "working", at: Date.parse(folder.manifest().createdAt) };
    // The status of a run that has ended needs none of its events.
    const { ended } = folder.manifest();
    const report = ended && readReport(folder);
    if (ended && report?.status === ended.status) {
      this.current = finalStatus(report, Date.parse(ended.at));
      return;
    }
    this.read();
    if (this.hasEnded) return;
    const open = new Set(undecided(folder, this.progress).map(({ id }) => id));
    for (const { id } of this.progress.inbox.values()) if (!open.has(id)) this.decided.add(id);
    this.change(this.liveStatus(this.halt));
  }

  get hasEnded(): boolean {
    return this.current.result !== undefined;
  }

  /** Returns the changes since the previous call. Call it only while the run has not ended. */
  read(): CallerStatus[] {
    // Read before the events, so that none written before the end is missed.
    const { ended, paused } = this.folder.manifest();
    const { entries, end } = this.folder.events(this.offset);
    this.offset = end;
    const changes = entries.flatMap((event) => {
      this.apply(event);
      return this.change(this.liveStatus());
    });
    const report = ended && readReport(this.folder);
    // The operator may have resumed the run between the two reads.
    if (ended && report?.status === ended.status)
      return [...changes, ...this.change(finalStatus(report, Date.parse(ended.at)))];
    // A resume may write no event, so it is the manifest and the lock that show whether a halt still holds.
    const isInterrupted = this.latest?.type === "run.interrupted" && !this.folder.worker();
    this.halt = paused ? PAUSED : isInterrupted ? INTERRUPTED : undefined;
    return [...changes, ...this.change(this.liveStatus(this.halt))];
  }

  private apply(event: RunEvent): void {
    this.progress.apply(event);
    this.latest = event;
    switch (event.type) {
      case "run.started":
        this.decided.clear();
        this.endedTasks = 0;
        this.note = undefined;
        break;
      case "phase":
        this.note = excerpt(event.title, TEXT_CHARS);
        break;
      case "log":
        this.note = excerpt(event.text, TEXT_CHARS);
        break;
      case "task.ended":
        this.note = `${++this.endedTasks} of ${plural(this.progress.tasks.size, "task")} ended`;
        break;
      default:
    }
  }

  /** An approval is the operator's to give, so to the caller the task is still working. */
  private liveStatus(halt?: string): CallerStatus {
    const at = this.latest?.at ?? this.current.at;
    const open = [...this.progress.inbox.values()].filter(({ id }) => !this.decided.has(id));
    const question = open.find(({ kind }) => kind === "question");
    if (question) return { state: "input-required", at, text: question.text, question };
    return { state: "working", at, text: halt ?? (open.length > 0 ? WAITS_FOR_APPROVAL : this.note) };
  }

  private change(next: CallerStatus): CallerStatus[] {
    const { state, text, question } = this.current;
    if (next.state === state && next.text === text && next.question?.id === question?.id) return [];
    this.current = next;
    return [next];
  }
}
