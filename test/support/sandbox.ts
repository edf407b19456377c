import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { canOverlay, findBubblewrap } from "../../project/system/bubblewrap.js";
import { onPath } from "../../project/system/programs.js";
import { ROOT } from "./machine.js";
import { scratchFolder } from "./project.js";

export const BWRAP = findBubblewrap().program;
export const HAS_OVERLAYS = BWRAP !== undefined && canOverlay(BWRAP, ROOT);

/** A PATH that has only these programs, and what every run needs. */
export function pathWith(...names) {
  const folder = scratchFolder();
  for (const name of ["bash", "git", "node", "sleep", "true", "rm", ...names])
    symlinkSync(onPath(name), join(folder, name));
  return folder;
}
