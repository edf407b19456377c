import type { RunEvent } from "../../protocol/events.js";
import { RunProgress } from "../../protocol/progress.js";
import { headline } from "../../protocol/text.js";
import { tokensOf } from "../../protocol/usage.js";
import { formatDuration, formatUsage, indent } from "./format.js";

/** Turns a run's events into plain lines. */
export class ProgressLines {
  private readonly progress = new RunProgress();
  private ended = 0;

  lineFor(event: RunEvent): string | undefined {
    const wasWaiting = event.type === "task.state" && this.progress.tasks.get(event.task)?.state === "submitted";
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
      case "task.state":
        return wasWaiting ? `  started    ${this.progress.tasks.get(event.task)?.label}` : undefined;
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
    if (task.startedAt !== undefined) facts.push(formatDuration(event.at - task.startedAt));
    if (tokensOf(event.usage) > 0) facts.push(formatUsage(event.usage));
    const cause = event.error === undefined ? "" : `: ${headline(event.error, 200)}`;
    return `  ${event.state.padEnd(9)}  ${task.label} (${facts.join(", ")})${cause}`;
  }
}
