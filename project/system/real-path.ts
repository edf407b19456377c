import { lstatSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, sep } from "node:path";
import { unlessMissing } from "./files.js";

const MAX_LINKS = 40;

/**
 * Resolves `path` against `from`, which must be free of symbolic links. Unlike `realpath`, it also follows a link whose
 * target does not exist yet.
 */
export function realPath(from: string, path: string): string {
  const expanded = path.replace(/^~(?=\/|$)/, homedir);
  const remaining = expanded.split(sep);
  let at: string = isAbsolute(expanded) ? sep : from;
  let links = 0;
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    const next = name === ".." ? dirname(at) : join(at, name);
    if (!unlessMissing(() => lstatSync(next, { throwIfNoEntry: false }))?.isSymbolicLink()) {
      at = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Error(`${path} leads through a loop of symbolic links.`);
    const target = readlinkSync(next);
    remaining.unshift(...target.split(sep));
    if (isAbsolute(target)) at = sep;
  }
  return at;
}
