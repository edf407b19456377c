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

/** Says so if the script's file has changed, since the run does not take that up by itself. */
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
