// What the library does with its callers' arguments.
import { resolve } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import { MAX_MESSAGE_BYTES, TOO_LONG } from "../sessions/message.js";
import type { ProjectOptions } from "./types.js";

export interface Caller {
  /** Absolute, so that a handle outlasts a `process.chdir()`. */
  cwd: string;
  onNotice: Notify;
}

export function callerOf({ cwd = ".", onNotice = () => undefined }: ProjectOptions): Caller {
  return { cwd: resolve(cwd), onNotice };
}

/** Checks arguments that must be text, each given under its name. */
export function checkTexts(given: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(given)) {
    if (typeof value !== "string") throw new UsageError(`The argument "${name}" must be a string.`);
    if (Buffer.byteLength(value) > MAX_MESSAGE_BYTES) throw new UsageError(TOO_LONG);
  }
}
