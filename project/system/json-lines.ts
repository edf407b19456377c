import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import { makePrivateFolder, PRIVATE_FILE, syncFolder, unlessMissing } from "./files.js";
import { Serial } from "./serial.js";

const NEWLINE = 0x0a;

export interface Lines<T> {
  entries: T[];
  /** The offset just past the last whole line. */
  end: number;
}

function readFrom(path: string, offset: number): Buffer {
  const file = openSync(path, "r");
  try {
    const bytes = Buffer.allocUnsafe(Math.max(0, fstatSync(file).size - offset));
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, offset));
  } finally {
    closeSync(file);
  }
}

/** The whole lines from `offset` on. A last line without its end is being written, or was torn by a crash. */
export function readLines<T>(path: string, offset = 0): Lines<T> {
  const bytes = unlessMissing(() => readFrom(path, offset)) ?? Buffer.alloc(0);
  const entries: T[] = [];
  let start = 0;
  for (let stop = bytes.indexOf(NEWLINE); stop !== -1; stop = bytes.indexOf(NEWLINE, start)) {
    try {
      entries.push(JSON.parse(bytes.toString("utf8", start, stop)) as T);
    } catch {
      throw new UsageError(`${path} is damaged at byte ${offset + start}. Remove that line, or restore the file.`);
    }
    start = stop + 1;
  }
  return { entries, end: offset + start };
}

/** The only writer of an append-only file of JSON lines. */
export class LineWriter<T> {
  private readonly appends = new Serial();
  private readonly file: FileHandle;
  private end: number;
  private mayBeTorn = true;

  private constructor(file: FileHandle, end: number) {
    this.file = file;
    this.end = end;
  }

  static async open<T>(path: string): Promise<{ writer: LineWriter<T>; entries: T[] }> {
    const { entries, end } = readLines<T>(path);
    await makePrivateFolder(dirname(path));
    const file = await open(path, "a", PRIVATE_FILE);
    if (end === 0) await syncFolder(dirname(path));
    return { writer: new LineWriter<T>(file, end), entries };
  }

  /** Resolves once the entries are on disk. What a crash or a failed append left half written is cut off first. */
  append(entries: readonly T[]): Promise<void> {
    const bytes = Buffer.from(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
    return this.appends.run(async () => {
      if (this.mayBeTorn) await this.file.truncate(this.end);
      this.mayBeTorn = true;
      await this.file.appendFile(bytes);
      await this.file.datasync();
      this.end += bytes.length;
      this.mayBeTorn = false;
    });
  }

  close(): Promise<void> {
    return this.appends.run(() => this.file.close());
  }
}
