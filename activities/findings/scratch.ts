// Prepares the scratch worktree in which one step of a proof runs.

import { existsSync, readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { isInside } from "../../project/paths.js";
import { isFile } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { Git, GitError } from "../../project/workspace/git.js";
import type { Edit, Scratch } from "../../protocol/findings/proof.js";
import { findQuote } from "../../protocol/findings/quote.js";
import type { JobCall } from "../../protocol/work/calls.js";
import { CHECKOUT } from "../../protocol/work/changes.js";
import { WORKING } from "../../protocol/work/workspaces.js";
import { recordCall } from "../tasks/changes.js";
import type { TaskContext, Workspace } from "../tasks/context.js";
import { reportWarnings } from "../tasks/workspace.js";

function resolveWithin({ root, cwd }: Workspace, path: string): string {
  const [realRoot, real] = [realPath(sep, root), realPath(realPath(sep, cwd), path)];
  // The packages are hard links, which the run's other worktrees share.
  if (!isInside(realRoot, real) || /(^|\/)(\.git|node_modules)(\/|$)/.test(relative(realRoot, real)))
    throw new GitError(`${path} is not one of the project's own files. Give a path relative to the working directory.`);
  return real;
}

async function createFile(real: string, path: string, content: string): Promise<void> {
  if (existsSync(real) && !(isFile(real) && readFileSync(real, "utf8") === content))
    throw new GitError(`${path} exists already. A proof's files must be new.`);
  await mkdir(dirname(real), { recursive: true });
  await writeFile(real, content);
}

async function applyEdit(real: string, { path, search, replace, line }: Edit): Promise<void> {
  const text = isFile(real) ? readFileSync(real, "utf8") : "";
  const match = findQuote(text, search, line);
  if (!match) throw new GitError(`The text to replace is not in ${path}.`);
  const lineEnd = text.includes("\r\n") ? "\r\n" : "\n";
  await writeFile(real, text.slice(0, match.start) + replace.trim().replace(/\r?\n/g, lineEnd) + text.slice(match.end));
}

/** Makes the worktree, and returns the real paths of the files that the step has changed in it. */
export async function prepareScratch(context: TaskContext<JobCall>, scratch: Scratch): Promise<string[]> {
  const { run, task, workspace } = context;
  const { base, patch, files = {}, edits = [] } = scratch;
  // The result depends on the checkout as it is at this moment, so that is noted as when the job began.
  if ((base ?? WORKING) === WORKING) await recordCall(context, [CHECKOUT], () => Promise.resolve());
  await run.worktrees.scratch.create(task.id, { base, command: task.call.command }).finally(() => reportWarnings(run));
  await mkdir(workspace.cwd, { recursive: true });
  const changed: string[] = [];
  if (patch !== undefined) {
    const git = new Git(workspace.root);
    await git
      .pipe(`${patch.replace(/\n$/, "")}\n`, "apply", "--recount", "--whitespace=nowarn")
      .catch((error: Error) => {
        throw new GitError(`The patch does not apply: ${error.message.replace(/^git failed in .*?: (error: )?/, "")}`);
      });
    changed.push(...(await git.uncommittedFiles()).map((path) => join(workspace.root, path)));
  }
  for (const [path, content] of Object.entries(files)) {
    const real = resolveWithin(workspace, path);
    changed.push(real);
    await createFile(real, path, content);
  }
  for (const edit of edits) {
    const real = resolveWithin(workspace, edit.path);
    changed.push(real);
    await applyEdit(real, edit);
  }
  return changed;
}
