import { readFileSync } from "node:fs";
import { mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { isInside } from "../project/paths.js";
import { checkImportsAllowed } from "../project/scripts/imported-files.js";
import { PRIVATE_FILE, unlessMissing } from "../project/system/files.js";
import { checkRecordsExist } from "../project/system/folders.js";
import { GitError } from "../project/workspace/git.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import {
  completedWith,
  type EvidenceCall,
  failedWith,
  type Outcome,
  type ScriptCall,
  type WorktreeCall,
} from "../protocol/work/calls.js";
import type { Task } from "../protocol/work/tasks.js";
import { runScope } from "./permissions/approval.js";
import { Guard } from "./permissions/guard.js";
import type { FileReader, RunContext } from "./run-context.js";
import { reportWarnings } from "./tasks/workspace.js";

export async function loadChildScript(
  run: FileReader,
  { target, from, args }: ScriptCall,
  warn: (text: string) => unknown,
): Promise<Outcome> {
  const { cwd, setup, folder } = run;
  const { findSavedScript, locateScript } = await import("../project/scripts/saved.js");
  const { parseScriptFile, withImports } = await import("../project/scripts/load.js");
  const { checkArgs } = await import("../project/scripts/args.js");
  try {
    const parsed =
      "name" in target
        ? findSavedScript({ cwd, pluginDirs: setup.pluginDirs }, target.name)
        : parseScriptFile(cwd, locateScript(cwd, target.scriptPath, from.path));
    const { script } = await withImports(parsed, { cwd });
    checkImportsAllowed(script, setup, folder.projectRoot);
    const warnings: string[] = [];
    const checked = await checkArgs(script, { args }, ({ text }) => warnings.push(text));
    for (const text of warnings) await warn(text);
    return completedWith({ ...script, args: checked });
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return failedWith("invalid", error.message);
  }
}

/** The script itself names the file, so a path inside the workspace needs no approval. */
function evidenceFile({ folder, setup, cwd, rehearsal, worktrees }: RunContext, path: string | undefined): string {
  if (path === undefined || rehearsal) return folder.file("evidence");
  const { permissions } = setup;
  const preset = permissions.preset === "ask" ? "approve-for-me" : permissions.preset;
  return new Guard(
    { ...permissions, preset },
    { ...runScope({ setup, folder }, cwd), worktrees: worktrees.folder },
  ).checkWrite(path);
}

/** Appends a round of `iterate()` to the evidence file, unless the file has that line already. */
export async function writeEvidence(run: RunContext, { path, round }: EvidenceCall): Promise<Outcome> {
  try {
    const target = evidenceFile(run, path);
    const line = round ? `${JSON.stringify(round)}\n` : "";
    const before = unlessMissing(() => readFileSync(target, "utf8")) ?? "";
    checkRecordsExist(run.folder.path);
    await mkdir(dirname(target), { recursive: true });
    const file = await open(target, "a", isInside(run.folder.path, target) ? PRIVATE_FILE : undefined);
    try {
      if (!before.includes(line)) await file.appendFile(/[^\n]$/.test(before) ? `\n${line}` : line);
      await file.datasync();
    } finally {
      await file.close();
    }
    return completedWith(null);
  } catch (error) {
    return failedWith("invalid", `Cannot write the evidence file: ${messageOf(error)}. Give another evidencePath.`);
  }
}

export async function runWorktreeStep(run: RunContext, task: Task<WorktreeCall>): Promise<Outcome> {
  const { worktrees, rehearsal } = run;
  const { action, worktree, base } = task.call;
  try {
    if (action === "create") {
      if (!rehearsal) await worktrees.create(worktree, { from: base, pass: run.writer.pass });
      return completedWith(worktrees.placeOf(worktree));
    }
    if (action === "diff") return completedWith(await worktrees.diff(worktree));
    const merged = await worktrees.merge(worktree);
    return {
      ...completedWith(merged),
      ...(merged.ok ? {} : { provisional: true }),
    };
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return failedWith("invalid", error.message);
  } finally {
    await reportWarnings(run);
  }
}
