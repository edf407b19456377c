// Judges the paths that a command line shows.
import { spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import { relative, sep } from "node:path";
import { isInside } from "../../project/paths.js";
import { realPath } from "../../project/system/real-path.js";
import { accessesOf, type PathAccess } from "./accesses.js";
import type { FileLimits } from "./file-limits.js";
import { Refusal } from "./refusal.js";
import type { CommandLine, Invocation } from "./shell.js";

/** A folder that does not exist yet is tried too, since a pattern such as `build/` matches only a folder. */
function isIgnored({ roots, projectRoot }: FileLimits, real: string): boolean {
  const root = roots.findLast((one) => isInside(one, real)) ?? projectRoot;
  const path = `./${relative(root, real)}`;
  return spawnSync("git", ["check-ignore", "--", path, `${path}/`], { cwd: root }).status === 0;
}

function denialOf(limits: FileLimits, { kind, real }: PathAccess): string | undefined {
  if (kind === "enter") return undefined;
  if (kind === "read") return limits.readDenial(real);
  const isInWorkspace = limits.workspaceAt(real) !== undefined;
  // An agent that may change some files may stage and commit them. A stash or a merge would be left half done.
  if (kind === "stage") return isInWorkspace && limits.writable?.length === 0 ? limits.writableText : undefined;
  if (kind === "switch") return isInWorkspace && limits.writable ? limits.taskDenial(limits.workspace) : undefined;
  const denial = limits.runDenial(real);
  if (denial !== undefined || !isInWorkspace) return denial;
  const below = kind === "replace" || kind === "discard" ? limits.readOnly.filter((path) => isInside(real, path)) : [];
  const options = { isIgnored: limits.onlyReads && isIgnored(limits, real) };
  return [real, ...below].map((path) => limits.taskDenial(path, options)).find(Boolean);
}

function concernOf(limits: FileLimits, { kind, real }: PathAccess): string | undefined {
  const isTemporary = [tmpdir(), "/tmp"].some((folder) => isInside(realPath(sep, folder), real));
  const isScratch = isTemporary && !limits.isInProject(real) && !isInside(real, limits.roots[0]);
  if (kind === "enter") {
    const isOwn = [...limits.roots, ...limits.readable, limits.runFolder].some((folder) => isInside(folder, real));
    return limits.isInWorktree && !isOwn && !isScratch ? "leaves the worktree" : undefined;
  }
  // A worktree holds none of the user's uncommitted work.
  if (kind === "discard" && !limits.worktreeAt(real) && !isScratch) return "discards uncommitted changes";
  const isOpen = limits.workspaceAt(real) ?? limits.ruleFor("allow", "write", real);
  return kind === "write" && !isOpen && !isScratch ? "writes outside the workspace" : undefined;
}

interface PathFindings {
  /** Why an invocation needs approval, unless an allow rule names it. */
  concerns: Map<Invocation | undefined, string>;
  /** An `ask` rule that covers one of the paths. */
  askRule?: string;
}

/** Throws a {@link Refusal} if the command line shows a path that is closed to the task. */
export function checkCommandPaths(limits: FileLimits, line: CommandLine, cwd: string): PathFindings {
  const findings: PathFindings = { concerns: new Map() };
  for (const access of accessesOf(line, cwd)) {
    const { kind, real, invocation } = access;
    const denial = denialOf(limits, access);
    if (denial !== undefined) throw new Refusal(denial, false);
    const concern = concernOf(limits, access);
    if (concern !== undefined) findings.concerns.set(invocation, concern);
    if (!["enter", "stage", "switch"].includes(kind))
      findings.askRule ??= limits.ruleFor("ask", kind === "read" ? kind : "write", real);
  }
  return findings;
}
