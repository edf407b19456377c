import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { isDiskFull } from "../../protocol/errors.js";
import { PRIVATE_FILE, unlessMissing } from "../system/files.js";
import { makePrivateFolder } from "../system/folders.js";

function unlessDiskFull(write: () => void): void {
  try {
    write();
  } catch (error) {
    if (!isDiskFull(error)) throw error;
  }
}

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
    unlessDiskFull(() => {
      makePrivateFolder(dirname(this.path));
      writeFileSync(this.path, this.header, { mode: PRIVATE_FILE });
    });
  }

  add(text: string): void {
    unlessDiskFull(() => appendFileSync(this.path, text, { mode: PRIVATE_FILE }));
  }

  read(): string {
    const text = unlessMissing(() => readFileSync(this.path, "utf8"));
    return text?.startsWith(this.header) ? text.slice(this.header.length) : "";
  }
}
