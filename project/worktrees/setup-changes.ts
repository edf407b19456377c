import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import { unlessMissing } from "../system/files.js";
import type { Git } from "../workspace/git.js";
import { mergeFile } from "../workspace/merge-file.js";
import { type Difference, differences, type Entry, isAbsent } from "../workspace/trees.js";
import type { ProvidedFiles } from "./ignored-files.js";

/** The worktree's files and commit when its setup began. */
export interface SetupStart {
  tree: string;
  head: string;
  at: number;
}

/**
 * What the setup command changed, given the tree that it left. Changes that it committed, as with `git merge`, are
 * excluded because they are meant to stay.
 */
export async function findSetupChanges(git: Git, start: SetupStart, tree: string): Promise<Difference[]> {
  const committed = new Map((await differences(git, start.head, "HEAD")).map(({ path, after }) => [path, after]));
  return (await differences(git, start.tree, tree))
    .map((change) => ({ ...change, before: committed.get(change.path) ?? change.before }))
    .filter(({ before, after }) => !isSame(before, after));
}

/**
 * Files that the setup command created while git ignored them, and that are now in the index: for example `.env`, after
 * a task has rewritten .gitignore.
 */
export function noLongerIgnored(
  root: string,
  entries: Map<string, Entry>,
  { setupIgnored = [], setupTimes = [] }: ProvidedFiles & { setupIgnored?: string[] },
): Difference[] {
  const ignored = new Set(setupIgnored.map((path) => path.replace(/\/$/, "")));
  const wasIgnored = (path: string): boolean => path !== "." && (ignored.has(path) || wasIgnored(dirname(path)));
  const [from = 0, to = 0] = setupTimes.at(-1) ?? [];
  return (ignored.size === 0 ? [] : [...entries]).flatMap(([path, after]) => {
    const changedAt = wasIgnored(path) ? unlessMissing(() => lstatSync(join(root, path)).ctimeMs) : undefined;
    const before = { mode: "000000", id: "0".repeat(after.id.length) };
    return changedAt !== undefined && from <= changedAt && changedAt <= to ? [{ path, before, after }] : [];
  });
}

function isSame(one: Entry | undefined, other: Entry): boolean {
  return one ? one.id === other.id && one.mode === other.mode : isAbsent(other);
}

/** The file with the task's edit and without the setup command's, if it is text and the edits do not overlap. */
async function withTaskEditOnly(git: Git, { before, after }: Difference, now: Entry): Promise<Entry | undefined> {
  if (![now, after, before].every(({ mode }) => mode.startsWith("100"))) return undefined;
  const load = ({ id }: Entry): Promise<Buffer> => git.bytes(["cat-file", "blob", id]);
  const merged = await mergeFile({ current: await load(now), from: await load(after), to: await load(before) });
  if (!merged) return undefined;
  const id = await git.bytes(["hash-object", "-w", "--no-filters", "--stdin"], merged);
  return { mode: now.mode === after.mode ? before.mode : now.mode, id: id.toString().trimEnd() };
}

/**
 * Reverts the setup command's changes in a temporary index. Returns the files in which a task's edit cannot be
 * separated from them.
 */
export async function revertSetupChanges(
  staged: Git,
  entries: Map<string, Entry>,
  changes: Difference[],
): Promise<string[]> {
  const inseparable: string[] = [];
  let updates = "";
  for (const change of changes) {
    const { path, before, after } = change;
    const now = entries.get(path);
    if (isSame(now, before)) continue;
    const reverted = isSame(now, after) ? before : now && (await withTaskEditOnly(staged, change, now));
    if (reverted) updates += `${reverted.mode} ${reverted.id}\t${path}\0`;
    else if (now) inseparable.push(path);
  }
  if (updates) await staged.pipe(updates, "update-index", "-z", "--index-info");
  return inseparable;
}
