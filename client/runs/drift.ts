import { displayPath } from "../../project/paths.js";
import { relocated, relocator } from "../../project/records/places.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { readUserText } from "../../project/system/files.js";
import type { Notify } from "../../protocol/notices.js";

function hasScriptChanged(folder: RunFolder, path: string): boolean {
  try {
    return readUserText(path) !== readUserText(folder.scriptCopy(path));
  } catch {
    return false;
  }
}

/** Warns if the script's file has changed, since a run keeps the copy that it started with. */
export function warnOfDrift(folder: RunFolder, cwd: string, notify: Notify): void {
  const path = relocated(folder.runSetup().script.path, relocator(folder));
  if (hasScriptChanged(folder, path)) {
    const file = displayPath(cwd, path);
    notify({
      kind: "warning",
      text: `${file} has changed, and the run keeps the script that it started with. To take the new one, add --script ${file}`,
    });
  }
}
