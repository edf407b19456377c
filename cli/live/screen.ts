import { StdinBuffer, visibleWidth } from "@earendil-works/pi-tui";
import { redirectMessages } from "../terminal.js";
import { clip } from "../views/style.js";

const [HIDE_CURSOR, SHOW_CURSOR] = ["\x1b[?25l", "\x1b[?25h"];
const [BEGIN_FRAME, END_FRAME] = ["\x1b[?2026h", "\x1b[?2026l"];
const [ENABLE_BRACKETED_PASTE, DISABLE_BRACKETED_PASTE] = ["\x1b[?2004h", "\x1b[?2004l"];
const [ERASE_ROW, ERASE_BELOW] = ["\x1b[2K", "\x1b[J"];

/**
 * Redraws the last rows of standard error in place, while messages scroll by above them. The chat's renderer does not
 * fit here: it draws on standard output, which is reserved for the result, and clears the scrollback on a resize.
 */
export class Screen {
  readonly hasKeys = process.stdin.isTTY;
  private readonly input = new StdinBuffer();
  private drawn: string[] = [];
  private messages = "";

  constructor(onKey: (key: string) => void) {
    this.input.on("data", onKey).on("paste", (text) => onKey(`\x1b[200~${text}\x1b[201~`));
  }

  /** The last column is left free, since terminals differ in when a full row wraps. */
  get width(): number {
    return Math.max(1, process.stderr.columns - 1);
  }

  get height(): number {
    return Math.max(1, process.stderr.rows - 1);
  }

  open(): void {
    redirectMessages((text) => {
      this.messages += text;
    });
    process.on("exit", this.close);
    // A command that handles SIGTERM closes the screen as it ends.
    if (process.listenerCount("SIGTERM") === 0) process.on("SIGTERM", this.raiseSignal);
    process.stderr.write(HIDE_CURSOR + ENABLE_BRACKETED_PASTE);
    if (this.hasKeys) process.stdin.setRawMode(true).setEncoding("utf8").on("data", this.handleInput).resume();
  }

  draw(given: string[]): void {
    const lines = given.slice(0, this.height).map((line) => clip(line, this.width));
    if (this.messages === "" && lines.join("\n") === this.drawn.join("\n")) return;
    // A terminal that was made narrower has wrapped what was drawn before.
    const rowsOf = (line: string): number => Math.ceil(visibleWidth(line) / process.stderr.columns) || 1;
    const up = this.drawn.slice(0, -1).reduce((rows, line) => rows + rowsOf(line), 0);
    // Only erasing a whole row makes the terminal forget that it had wrapped.
    const frame = ERASE_ROW + `${this.messages}${lines.join("\n")}`.replaceAll("\n", `\n${ERASE_ROW}`);
    process.stderr.write(`${BEGIN_FRAME}\r${up > 0 ? `\x1b[${up}A` : ""}${frame}${ERASE_BELOW}\r${END_FRAME}`);
    this.drawn = lines;
    this.messages = "";
  }

  /** Prints any pending messages, and restores the terminal. */
  readonly close = (): void => {
    this.draw([]);
    redirectMessages();
    process.off("exit", this.close).off("SIGTERM", this.raiseSignal);
    process.stderr.write(SHOW_CURSOR + DISABLE_BRACKETED_PASTE);
    if (this.hasKeys) process.stdin.setRawMode(false).off("data", this.handleInput).pause();
  };

  /** Restores the terminal and lets the signal take its default effect. Reopens the screen after a suspend. */
  readonly raiseSignal = (signal: NodeJS.Signals): void => {
    this.close();
    process.kill(signal === "SIGTSTP" ? 0 : process.pid, signal);
    if (signal === "SIGTSTP") this.open();
  };

  private readonly handleInput = (data: string): void => this.input.process(data);
}
