import type { RunEvent } from "../../protocol/runs/events.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import { formatDuration, headline } from "../../protocol/text.js";
import { shortId } from "../../protocol/work/tasks.js";
import { tokensOf } from "../../protocol/work/usage.js";
import { formatUsage, indent } from "./format.js";

/** Turns a run's events into plain lines. */
export class ProgressLines {
  readonly progress = new RunProgress();
  private ended = 0;

  lineFor(event: RunEvent): string | undefined {
    const task = "task" in event ? this.progress.tasks.get(event.task) : undefined;
    const isFirstStart = task?.startedAt === undefined;
    this.progress.apply(event);
    switch (event.type) {
      case "phase":
        return `== ${headline(event.title, 100)}`;
      case "log":
        return indent(event.text, "  | ");
      case "warning":
        return `Warning: ${indent(event.text).trimStart()}`;
      case "run.interrupted":
        return `Interrupted: ${event.reason}`;
      case "run.held":
        return `Holding back for ${formatDuration(event.until - event.at)}: ${headline(event.reason, 200)}`;
      case "task.state":
        return isFirstStart && event.state === "working" ? `  started    ${task?.label}` : undefined;
      case "task.health":
        return `  ${(event.health === "ok" ? "moving" : event.health).padEnd(9)}  ${task?.label} [${shortId(event.task)}]`;
      case "task.ended":
        return this.endLine(event);
      default:
        return undefined;
    }
  }

  private endLine(event: Extract<RunEvent, { type: "task.ended" }>): string | undefined {
    const task = this.progress.tasks.get(event.task);
    this.ended++;
    if (!task || event.reused) return undefined;
    const facts = [`${this.ended}/${this.progress.tasks.size}`];
    if (event.exitCode !== undefined) facts.push(`exit code ${event.exitCode}`);
    if (task.startedAt !== undefined) facts.push(formatDuration(event.at - task.startedAt));
    if (tokensOf(event.usage) > 0) facts.push(formatUsage(event.usage));
    const cause = event.error === undefined ? "" : `: ${headline(event.error, 200)}`;
    return `  ${event.state.padEnd(9)}  ${task.label} (${facts.join(", ")})${cause}`;
  }
}
