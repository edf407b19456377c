import { resolve } from "node:path";
import { displayPath } from "../../project/paths.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { LoadedScript } from "../../project/scripts/saved.js";
import { readJson, readUserText } from "../../project/system/files.js";
import { changesBetween, type Snapshot, takeSnapshot } from "../../project/workspace/snapshot.js";
import type { Notify } from "../../protocol/notices.js";
import { plural } from "../../protocol/text.js";

function hasScriptChanged(folder: RunFolder, path: string): boolean {
  try {
    return readUserText(path) !== readUserText(folder.scriptCopy(path));
  } catch {
    return false;
  }
}

/** Says what has changed on disk that the run will not take up by itself. */
export async function warnOfDrift(
  folder: RunFolder,
  cwd: string,
  edited: LoadedScript | undefined,
  notify: Notify,
): Promise<void> {
  const { path } = edited?.script ?? folder.runSetup().script;
  if (!edited && hasScriptChanged(folder, path)) {
    const file = displayPath(cwd, path);
    notify({
      kind: "warning",
      text: `${file} has changed, and the run keeps the script that it started with. To take the new one, add --script ${file}`,
    });
  }
  const before = folder.manifest().ended && readJson<Snapshot | null>(folder.file("snapshot"));
  const now = before && (await takeSnapshot(folder.projectRoot));
  const changed = now ? changesBetween(before, now).filter((file) => resolve(folder.projectRoot, file) !== path) : [];
  if (changed.length === 0) return;
  const named = `${changed.slice(0, 3).join(", ")}${changed.length > 3 ? ` and ${plural(changed.length - 3, "more file")}` : ""}`;
  notify({
    kind: "warning",
    text: `Files have changed since the run ended: ${named}. Finished results are reused all the same. To discard one, add --rerun <task>.`,
  });
}
