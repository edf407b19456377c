import { readCatalog } from "../project/records/catalog.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { someOf } from "../protocol/text.js";

function mayWrite(folder: RunFolder): boolean {
  return !folder.manifest().rehearsal && folder.setup().permissions.preset !== "read-only";
}

/** A warning for a run that may write in a checkout where another such run is at work. */
export function overlapWarning(folder: RunFolder): string | undefined {
  if (!mayWrite(folder)) return undefined;
  const others = readCatalog(folder.projectRoot).runs.flatMap(({ folder: other, manifest: { ended, paused } }) =>
    !ended && !paused && other.runId !== folder.runId && other.worker() && mayWrite(other) ? [other.runId] : [],
  );
  if (others.length === 0) return undefined;
  return `${someOf(others)} ${others.length === 1 ? "is" : "are"} still running in this checkout, and the runs may change the same files. To end one: stepflow stop ${others[0]}`;
}
