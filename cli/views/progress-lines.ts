import type { RunEvent } from "../../protocol/runs/events.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { formatDuration, headline } from "../../protocol/text.js";
import { indent } from "../../protocol/wording/format.js";
import { batchLine } from "../../protocol/wording/runs.js";
import { shortId } from "../../protocol/work/tasks.js";
import { formatUsage, tokensOf } from "../../protocol/work/usage.js";

/** The line for a log, batch, warning or interruption event. Unlike progress, these stay on screen in every view. */
export function messageLine(event: RunEvent): string | undefined {
  if (event.type === "log") return indent(event.text, "  | ");
  if (event.type === "batch.submitted") return batchLine(event);
  if (event.type === "warning") return `Warning: ${indent(event.text).trimStart()}`;
  return event.type === "run.interrupted" ? `Interrupted: ${event.reason}` : undefined;
}

/** Turns a run's events into plain lines. */
export class ProgressLines {
  readonly progress = new RunProgress();
  private readonly ended = new Set<string>();

  lineFor(event: RunEvent): string | undefined {
    const task = "task" in event ? this.progress.tasks.get(event.task) : undefined;
    const isFirstStart = task?.startedAt === undefined;
    this.progress.apply(event);
    switch (event.type) {
      case "run.started":
        this.ended.clear();
        return undefined;
      case "task.submitted":
        this.ended.delete(event.task);
        return undefined;
      case "phase":
        return `== ${headline(event.title, 100)}`;
      case "run.held":
        return `Holding back for ${formatDuration(event.until - event.at)}: ${headline(event.reason, 200)}`;
      case "task.state":
        return isFirstStart && event.state === "working" ? `  started    ${task?.label}` : undefined;
      case "task.health":
        return `  ${(event.health === "ok" ? "moving" : event.health).padEnd(9)}  ${task?.label} [${shortId(event.task)}]`;
      case "task.ended":
        return this.endLine(event);
      default:
        return messageLine(event);
    }
  }

  private endLine(event: Extract<RunEvent, { type: "task.ended" }>): string | undefined {
    const task = this.progress.tasks.get(event.task);
    if (event.task !== MAIN) this.ended.add(event.task);
    if (!task || event.reused) return undefined;
    const { tasks } = this.progress;
    const facts = [`${this.ended.size}/${tasks.size - Number(tasks.has(MAIN))}`];
    if (event.exitCode !== undefined) facts.push(`exit code ${event.exitCode}`);
    if (task.startedAt !== undefined) facts.push(formatDuration(event.at - task.startedAt));
    if (tokensOf(event.usage) > 0) facts.push(formatUsage(event.usage));
    const cause = event.error === undefined ? "" : `: ${headline(event.error, 200)}`;
    return `  ${event.state.padEnd(9)}  ${task.label} (${facts.join(", ")})${cause}`;
  }
}
