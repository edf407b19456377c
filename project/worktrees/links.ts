// A worktree's `.git` file names its git directory, `<repository>/worktrees/<name>`, whose `gitdir` file names the
// worktree in return. Both are absolute paths, which a rename or a copy of the project leaves pointing at the old place.
// `git worktree repair` follows them, and so from a copy it would write to the original.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { filesUnder, listFolder, unlessMissing } from "../system/files.js";
import type { Git } from "../workspace/git.js";

function readLink(file: string): string | undefined {
  const text = unlessMissing(() => readFileSync(file, "utf8"));
  return text && resolve(dirname(file), text.replace(/^gitdir: |\n$/g, ""));
}

function isSameFile(one: string | undefined, other: string): boolean {
  return one !== undefined && unlessMissing(() => realpathSync(one) === realpathSync(other)) === true;
}

/** The git directory that the worktree's `.git` file names. */
export function gitDirOf(worktree: string): string | undefined {
  return readLink(join(worktree, ".git"));
}

/** Whether the worktree and a git directory in `registry`, the repository's `worktrees` folder, name each other. */
export function isLinked(worktree: string, registry: string): boolean {
  const gitDir = gitDirOf(worktree);
  if (gitDir === undefined || !isSameFile(dirname(gitDir), registry)) return false;
  return isSameFile(readLink(join(gitDir, "gitdir")), join(worktree, ".git"));
}

export async function link(worktree: string, gitDir: string): Promise<void> {
  await writeFile(join(gitDir, "gitdir"), `${join(realpathSync(worktree), ".git")}\n`);
  await writeFile(join(worktree, ".git"), `gitdir: ${gitDir}\n`);
}

/** Relinks a worktree's submodules, whose git directories are inside the worktree's and also use absolute paths. */
async function linkSubmodules(git: Git, worktree: string, gitDir: string): Promise<void> {
  const ending = `/${basename(dirname(worktree))}/${basename(worktree)}/`;
  for (const config of filesUnder(join(gitDir, "modules"), /\/config$/)) {
    const [, path] = (await git.try("config", "--file", config, "core.worktree"))?.split(ending) ?? [];
    if (path === undefined || !existsSync(join(worktree, path, ".git"))) continue;
    await git.run("config", "--file", config, "core.worktree", join(worktree, path));
    await writeFile(join(worktree, path, ".git"), `gitdir: ${dirname(config)}\n`);
  }
}

/**
 * Links the run's worktrees in `folder` to this repository, and drops the repository's entries for those that are gone
 * or belong to another copy of the project.
 */
export async function repairLinks(git: Git, folder: string, registry: string): Promise<void> {
  for (const name of listFolder(registry)) {
    const gitDir = join(registry, name);
    const named = dirname(readLink(join(gitDir, "gitdir")) ?? "");
    if (basename(dirname(named)) !== basename(folder) || isLinked(named, registry)) continue;
    const worktree = join(folder, basename(named));
    if (existsSync(worktree) && basename(gitDirOf(worktree) ?? "") === name) {
      await linkSubmodules(git, worktree, gitDir);
      await link(worktree, gitDir);
    } else {
      await rm(gitDir, { recursive: true, force: true });
    }
  }
}
