import { appendFileSync } from "node:fs";
import { inspect } from "node:util";
import { PRIVATE_FILE } from "../project/system/files.js";

const STANDARD_ERROR = 2;

let target: string | number = STANDARD_ERROR;

function write(text: string): void {
  try {
    appendFileSync(target, text, { mode: PRIVATE_FILE });
  } catch {
    // The disk may be full, or the records deleted.
  }
}

/** Logs something that went wrong. It never throws. */
export function log(message: string, details: unknown): void {
  write(`${new Date().toISOString()} [${process.pid}] ${message}: ${inspect(details)}\n`);
}

/** Until this is called, the log goes to standard error. */
export function logTo(path: string): void {
  target = path;
  write("");
}
