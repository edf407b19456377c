import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { PRIVATE_FILE, PRIVATE_FOLDER, unlessMissing } from "../system/files.js";

/**
 * The text of a reply while it streams, for a chat to show. Nothing depends on it, so it is never synced. Its first line
 * is the `position` that the reply will have in the transcript, which tells a reader when it is out of date.
 */
export class Draft {
  private readonly path: string;
  private readonly header: string;

  constructor(path: string, position: number) {
    this.path = path;
    this.header = `${position}\n`;
  }

  begin(): void {
    mkdirSync(dirname(this.path), { recursive: true, mode: PRIVATE_FOLDER });
    writeFileSync(this.path, this.header, { mode: PRIVATE_FILE });
  }

  add(text: string): void {
    appendFileSync(this.path, text);
  }

  read(): string {
    const text = unlessMissing(() => readFileSync(this.path, "utf8"));
    return text?.startsWith(this.header) ? text.slice(this.header.length) : "";
  }
}
