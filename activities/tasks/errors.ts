import { RecordsGoneError } from "../../project/system/folders.js";
import { LeaseLostError } from "../../project/system/leases.js";
import { GitError } from "../../project/workspace/git.js";
import { isDiskFull, messageOf, systemCodeOf } from "../../protocol/errors.js";
import { type Failed, failedWith } from "../../protocol/work/calls.js";
import { Suspension } from "./task-control.js";

/** The system is short of something, or a file system cannot be reached just now. */
const TRANSIENT_CODES = /^E(AGAIN|BUSY|INTR|IO|MFILE|NFILE|NOMEM|NOSPC|DQUOT|STALE|TIMEDOUT|NOTCONN|HOSTDOWN)$/;

/** Whether the task should be continued later, and not failed. */
function isTransient(error: unknown): boolean {
  if (error instanceof Suspension || error instanceof RecordsGoneError || error instanceof LeaseLostError) return true;
  return isDiskFull(error) || TRANSIENT_CODES.test(systemCodeOf(error) ?? "");
}

/** Turns an error that no retry can mend into the task's failure, and throws any other again. */
export function failUnlessTransient(error: unknown): Failed {
  if (error instanceof GitError) return failedWith("invalid", error.message);
  if (isTransient(error)) throw error;
  return failedWith("error", messageOf(error));
}
