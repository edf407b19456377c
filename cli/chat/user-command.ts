import type { Session } from "../../client/sessions/session.js";
import { dim } from "../views/style.js";
import { spinner, wholeSeconds } from "../views/task-style.js";
import { commandLines } from "./blocks.js";

/** A `!command` while it runs. Afterwards the conversation shows it, from the session's records. */
export class RunningCommand {
  readonly ended: Promise<void>;
  isRunning = true;
  private readonly command: string;
  private readonly controller = new AbortController();
  private readonly startedAt = Date.now();
  private output = "";

  /** `onEnd` is given the error if the command could not be run or recorded. */
  constructor(session: Session, command: string, onEnd: (error?: unknown) => void) {
    this.command = command;
    this.ended = this.run(session).then(() => onEnd(), onEnd);
  }

  cancel(): void {
    this.controller.abort();
  }

  lines(width: number, now: number, maxRows: number): string[] {
    if (!this.isRunning) return [];
    const status = `${spinner(now)} Running ${dim(`${wholeSeconds(now - this.startedAt)} · Esc cancels`)}`;
    return [...commandLines(this.command, this.output, width, maxRows), status];
  }

  private async run(session: Session): Promise<void> {
    const onOutput = (output: string): void => {
      this.output = output;
    };
    const action = await session.runCommand({ command: this.command, signal: this.controller.signal, onOutput });
    this.isRunning = false;
    await session.inform(action);
  }
}
