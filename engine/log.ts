import { appendFileSync } from "node:fs";
import { type Logger, pino } from "pino";
import { PRIVATE_FILE } from "../project/system/files.js";

const STANDARD_ERROR = 2;

let target: string | number = STANDARD_ERROR;

function write(line: string): void {
  try {
    appendFileSync(target, line, { mode: PRIVATE_FILE });
  } catch {
    // The disk may be full, or the records deleted.
  }
}

export const log: Logger = pino({ base: { pid: process.pid } }, { write });

/** Until this is called, the log goes to standard error. */
export function logTo(path: string): void {
  target = path;
  write("");
}
