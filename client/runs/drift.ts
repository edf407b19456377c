import { displayPath } from "../../project/paths.js";
import { relocated, relocator } from "../../project/records/places.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { importedFiles } from "../../project/scripts/imported-files.js";
import { readUserText } from "../../project/system/files.js";
import type { Notify } from "../../protocol/notices.js";

function hasChanged(path: string, original: () => string): boolean {
  try {
    return readUserText(path) !== original();
  } catch {
    return false;
  }
}

/** Warns if the script or a file that it imports has changed, since a run keeps the copies that it started with. */
export function warnOfDrift(folder: RunFolder, cwd: string, notify: Notify): void {
  const { script } = folder.runSetup();
  const path = relocated(script.path, relocator(folder));
  const changed = hasChanged(path, () => readUserText(folder.scriptCopy(path)))
    ? path
    : importedFiles({ ...script, path }).find((file) => hasChanged(file.path, () => file.text))?.path;
  if (changed === undefined) return;
  notify({
    kind: "warning",
    text: `${displayPath(cwd, changed)} has changed, and the run keeps the script that it started with. To take the new one, add --script ${displayPath(cwd, path)}`,
  });
}
