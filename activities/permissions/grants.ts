// The rules that "always allow" offers. They are written like those of the config, but are compared as exact text.
import { relative } from "node:path";
import { isInside } from "../../project/paths.js";
import { isFolder } from "../../project/system/files.js";
import type { FileLimits } from "./file-limits.js";

/** A longer command could not be read at a glance, and is unlikely to come again. */
const MAX_COMMAND_CHARS = 200;

/** A worktree holds none of the user's uncommitted work, so what is allowed there is not allowed in the checkout. */
function rootOf(real: string, limits: FileLimits): { root: string; place: string } {
  const worktree = limits.worktreeAt(real);
  return worktree ? { root: worktree, place: " in a worktree" } : { root: limits.projectRoot, place: "" };
}

/** The rule for one file. A folder gets none, since searching it would read all that it holds. */
export function fileRule(tool: "Read" | "Edit", real: string, limits: FileLimits): string | undefined {
  if (isFolder(real)) return undefined;
  const { root, place } = rootOf(real, limits);
  return `${tool}(${isInside(root, real) ? relative(root, real) : `/${real}`})${place}`;
}

/** The rule for one command line in one folder. A line gets none if a variable or a glob could change what it does. */
export function commandRule(command: string, cwd: string, limits: FileLimits): string | undefined {
  const text = command.trim();
  if (/[*?$`\n]/.test(text) || text.length > MAX_COMMAND_CHARS) return undefined;
  const { root, place } = rootOf(cwd, limits);
  return `Bash(${text})${cwd === root ? "" : ` in ${relative(root, cwd)}/`}${place}`;
}
