import { readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { PRIVATE_FILE, unlessMissing } from "../system/files.js";
import { makePrivateFolder } from "../system/folders.js";

/** Text is written this long after it has come, so that a quick reply costs no write at all. */
const WRITE_AFTER_MS = 50;

/**
 * The text of a reply while it streams, for the chat and the dashboard to show. Nothing depends on it, so it is never
 * synced. Its first line is the `position` that the reply will have in the transcript, which tells a reader when it is
 * out of date.
 */
export class Draft {
  private readonly path: string;
  private readonly header: string;
  private unwritten = "";
  private isBegun = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(path: string, position: number) {
    this.path = path;
    this.header = `${position}\n`;
  }

  add(text: string): void {
    this.unwritten += text;
    this.timer ??= setTimeout(() => this.write(), WRITE_AFTER_MS);
  }

  /** Writes no more of this reply. Text that is added later replaces it. */
  end(): void {
    clearTimeout(this.timer);
    [this.timer, this.unwritten, this.isBegun] = [undefined, "", false];
  }

  read(): string {
    const text = unlessMissing(() => readFileSync(this.path, "utf8"));
    return text?.startsWith(this.header) ? text.slice(this.header.length) : "";
  }

  private write(): void {
    const { path, header, unwritten, isBegun } = this;
    this.timer = undefined;
    try {
      makePrivateFolder(dirname(path));
      writeFileSync(path, isBegun ? unwritten : header + unwritten, { flag: isBegun ? "a" : "w", mode: PRIVATE_FILE });
      [this.unwritten, this.isBegun] = ["", true];
    } catch {
      // The disk may be full, or the records deleted. The task finds that out by itself.
    }
  }
}
