import {
  appendFileSync,
  closeSync,
  existsSync,
  fdatasync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
} from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import pLimit from "p-limit";
import { UsageError } from "../../protocol/errors.js";
import { PRIVATE_FILE, syncFolder, unlessMissing } from "./files.js";
import { checkRecordsExist, makePrivateFolder } from "./folders.js";
import { checkLeases } from "./leases.js";

const NEWLINE = 0x0a;
const syncData = promisify(fdatasync);

export interface Lines<T> {
  entries: T[];
  /** The offset just past the last complete line. */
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

/** Reads the complete lines from `offset` on. A last line with no newline is being written, or was torn by a crash. */
export function readLines<T>(path: string, offset = 0): Lines<T> {
  const bytes = (existsSync(path) && unlessMissing(() => readFrom(path, offset))) || Buffer.alloc(0);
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

/** The only writer of an append-only file of JSON lines. It writes synchronously, and only syncs asynchronously. */
export class LineWriter<T> {
  private readonly appends = pLimit(1);
  private readonly path: string;
  private readonly file: number;
  private end: number;
  private mayBeTorn: boolean;
  private isNameSynced = false;
  private isClosed = false;

  private constructor(path: string, end: number) {
    this.path = path;
    this.file = openSync(path, "a", PRIVATE_FILE);
    this.end = end;
    this.mayBeTorn = fstatSync(this.file).size > end;
  }

  static open<T>(path: string, offset = 0): { writer: LineWriter<T>; entries: T[] } {
    const { entries, end } = readLines<T>(path, offset);
    makePrivateFolder(dirname(path));
    return { writer: new LineWriter<T>(path, end), entries };
  }

  /**
   * Resolves once the entries are synced to disk or, with `canBeLost`, once they are written. A partial line left by a
   * crash or a failed append is truncated first.
   */
  append(entries: readonly T[], { canBeLost = false } = {}): Promise<void> {
    const bytes = Buffer.from(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
    return this.appends(async () => {
      // After a close, the descriptor's number may have been reused for another file.
      if (this.isClosed) throw new Error(`${this.path} is closed.`);
      // The descriptor still works after a move, but the entries may report failures that the move caused.
      checkRecordsExist(this.path);
      checkLeases();
      if (this.mayBeTorn) ftruncateSync(this.file, this.end);
      this.mayBeTorn = true;
      appendFileSync(this.file, bytes);
      if (!canBeLost) await this.sync();
      this.end += bytes.length;
      this.mayBeTorn = false;
    });
  }

  close(): Promise<void> {
    return this.appends(() => {
      if (!this.isClosed) closeSync(this.file);
      this.isClosed = true;
      return Promise.resolve();
    });
  }

  private async sync(): Promise<void> {
    await Promise.all([syncData(this.file), this.isNameSynced || syncFolder(dirname(this.path))]);
    this.isNameSynced = true;
  }
}
