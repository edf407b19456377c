import { existsSync, lstatSync, mkdirSync, statSync } from "node:fs";
import { cp, rm } from "node:fs/promises";
import { basename, join, relative, sep } from "node:path";
import { outputTail } from "../../project/job-output.js";
import { hasProcesses, type JobFolder } from "../../project/jobs.js";
import { isInside, sandboxFolder } from "../../project/paths.js";
import { bubblewrapCommand, canOverlay, findBubblewrap, NO_OVERLAY } from "../../project/system/bubblewrap.js";
import { readJson, writeJson } from "../../project/system/files.js";
import { makePrivateFolder } from "../../project/system/folders.js";
import { realPath } from "../../project/system/real-path.js";
import { Git, type GitFolders } from "../../project/workspace/git.js";
import { DEFAULT_SANDBOX, type SandboxSettings } from "../../protocol/setup/permissions.js";
import type { Confined, JobEnd } from "../jobs/launch.js";
import type { FileLimits } from "../permissions/file-limits.js";
import type { RunContext } from "../run-context.js";
import { overlaidFolders, taskMounts, worktreeMounts } from "./declared.js";
import { deniedPaths, hideFiles } from "./denied-files.js";
import { explainRefusals } from "./explain.js";
import { type Mount, mountOptions } from "./mounts.js";
import { applyChanges, type Change, judgeLayer, type Layer } from "./overlay.js";
import { strictSandbox } from "./strict.js";

const SEARCHED_OUTPUT_CHARS = 100_000;

/** The overlay is on the machine that launched the command, and is removed when the run is stopped. */
const LOST_CHANGES =
  "[The run was interrupted before this command's changes to files were kept. Check them, and make them again.]";

interface Verdict {
  /** The changes in the overlays that are yet to be applied. */
  permitted: Change[];
  /** New files at denied paths that are yet to be moved away. A mount cannot close a path that does not exist. */
  intruding: string[];
  refused: string[];
  /** Files whose changes were dropped, because someone else changed them meanwhile. */
  outdated: string[];
}

/** A job's sandbox.json, with which any worker can finish what the sandbox began. */
interface SandboxRecord {
  layers: Layer[];
  /** The paths that deny rules closed at the launch. Unset if new ones are not looked for. */
  closed?: string[];
  /** Set once the command has ended. */
  verdict?: Verdict;
}

async function findGitFolders(root: string): Promise<GitFolders | undefined> {
  const listed = await new Git(root).try("rev-parse", "--path-format=absolute", "--git-common-dir", "--git-dir");
  const [common, checkout] = listed?.split("\n").map((path) => realPath(sep, path)) ?? [];
  return common && checkout ? { common, checkout } : undefined;
}

function gitVariables(settings: Record<string, string>, env: NodeJS.ProcessEnv): Record<string, string> {
  const first = Number(env["GIT_CONFIG_COUNT"] ?? 0);
  const entries = Object.entries(settings).flatMap(([key, value], at) => [
    [`GIT_CONFIG_KEY_${first + at}`, key],
    [`GIT_CONFIG_VALUE_${first + at}`, value],
    ["GIT_CONFIG_COUNT", `${first + at + 1}`],
  ]);
  return Object.fromEntries(entries) as Record<string, string>;
}

/** Confines one task's commands with bubblewrap, if the task has limits or the run is strict. */
export class Sandbox {
  private readonly run: RunContext;
  private readonly limits: FileLimits;
  private readonly settings: SandboxSettings;

  constructor(run: RunContext, limits: FileLimits) {
    this.run = run;
    this.limits = limits;
    this.settings = run.setup.permissions.sandbox ?? DEFAULT_SANDBOX;
  }

  /** Returns the path of `bwrap`, if commands are to run in it. If it is needed and missing, this warns or throws. */
  async program(): Promise<string | undefined> {
    const { mode } = this.settings;
    const { isInWorktree, readOnly, writable, rules } = this.limits;
    const hasLimits =
      isInWorktree || readOnly.length > 0 || writable || !rules.deny.read.isEmpty || !rules.deny.write.isEmpty;
    if (mode === "off" || (mode === "auto" && !hasLimits)) return undefined;
    const { program, problem } = findBubblewrap();
    if (program !== undefined) return program;
    if (mode === "strict") throw new Error(`The run has --sandbox strict. ${problem}`);
    await this.run.writer.warn(
      `${problem} Without it, a command can get around readOnly, writable, deny rules, a role that only reads and a worktree. --sandbox off accepts that.`,
    );
    return undefined;
  }

  /**
   * Prepares the sandbox for the job's launch. A session's background job runs for hours while the user works, so new
   * files at denied paths are not taken for its work.
   */
  async confine(job: JobFolder, env: NodeJS.ProcessEnv, { isBackground = false } = {}): Promise<Confined | undefined> {
    const bwrap = await this.program();
    if (bwrap === undefined) return undefined;
    const { limits, settings, run } = this;
    const scratch = this.scratchOf(job);
    await rm(scratch, { recursive: true, force: true });
    makePrivateFolder(sandboxFolder(run.folder.runId));
    const git = await this.gitFolders();
    const roots = [...new Set([...limits.roots, limits.projectRoot])];
    const [unreadable, closed] = await Promise.all([
      deniedPaths(limits, "read", roots),
      deniedPaths(limits, "write", roots),
    ]);
    const hidden = await hideFiles(unreadable, limits.roots, join(scratch, "hidden"));
    const layers = await this.makeLayers(bwrap, overlaidFolders(limits, git), scratch);
    const temporary = sandboxFolder(run.folder.runId, "tmp");
    const strict =
      settings.mode === "strict"
        ? strictSandbox({
            settings,
            limits,
            gitDir: git?.common,
            temporary,
            mayOverlay: (path) => canOverlay(bwrap, path),
          })
        : undefined;
    const mounts: Mount[] = [
      ...(strict?.mounts ?? []),
      ...worktreeMounts(limits, git),
      ...(await taskMounts(
        limits,
        git,
        layers.map((layer) => ({ path: layer.root, kind: "overlay", layer })),
      )),
      ...limits.protectedPaths.flatMap((path): Mount[] =>
        strict || limits.isInProject(path) ? [{ path, kind: "closed" }] : [],
      ),
      ...closed.map((path): Mount => ({ path: realPath(sep, path), kind: "closed", isFinal: true })),
      ...hidden.mounts.filter(({ path }) => !isInside(path, limits.runFolder)),
    ];
    const record = { layers, closed: isBackground || limits.rules.deny.write.isEmpty ? undefined : closed };
    await writeJson(job.sandboxPath, record satisfies SandboxRecord);
    // Root could otherwise read a placeholder.
    const capabilities =
      unreadable.length > 0 ? ["--cap-drop", "CAP_DAC_OVERRIDE", "--cap-drop", "CAP_DAC_READ_SEARCH"] : [];
    const system = [...capabilities, ...(strict?.options ?? ["--dev-bind", "/dev", "/dev"])];
    return {
      argv: bubblewrapCommand(bwrap, mountOptions(strict ? "closed" : "open", system, mounts)),
      env: {
        ...strict?.env,
        ...gitVariables(hidden.gitSettings, env),
        ...(layers.length > 0 && { GIT_OPTIONAL_LOCKS: "0" }),
      },
    };
  }

  /**
   * Keeps the ended job's permitted changes, and returns the paths that were refused, with a note on them. It changes
   * files only within `asTask`. It is safe to repeat.
   */
  async settle(
    job: JobFolder,
    end: JobEnd,
    asTask = (change: () => Promise<void>) => change(),
  ): Promise<{ note?: string; refused?: string[] }> {
    const record = readJson<SandboxRecord>(job.sandboxPath);
    if (!record) return {};
    const isPending = !record.verdict || record.verdict.permitted.length > 0;
    if (isPending && record.layers.some(({ upper }) => !existsSync(upper))) return { note: LOST_CHANGES };
    const verdict = record.verdict ?? (await this.judge(job, end, record));
    const { permitted, intruding, refused, outdated } = verdict;
    if (!record.verdict && record.layers.length + refused.length > 0)
      await writeJson(job.sandboxPath, { ...record, verdict });
    if (permitted.length + intruding.length > 0) {
      await asTask(() => applyChanges(permitted).then(() => this.setAside(job, intruding)));
      await writeJson(job.sandboxPath, { ...record, verdict: { ...verdict, permitted: [], intruding: [] } });
    }
    const scratch = this.scratchOf(job);
    // What cannot be removed now is tried again when the run ends.
    if (existsSync(scratch) && !hasProcesses(job))
      await rm(scratch, { recursive: true, force: true }).catch(() => undefined);
    const { tail: output } = await outputTail(job, SEARCHED_OUTPUT_CHARS);
    const hasFailed = end.kind !== "exited" || end.exitCode !== 0;
    const note = explainRefusals(this.limits, this.run.setup.permissions, { refused, outdated, output, hasFailed });
    return { note, refused };
  }

  private async judge(job: JobFolder, end: JobEnd, { layers, closed }: SandboxRecord): Promise<Verdict> {
    const { limits } = this;
    const { program: bwrap = "bwrap" } = findBubblewrap();
    const gitDir = (await this.gitFolders())?.common;
    const launchedAt = job.launch()?.date ?? 0;
    const verdicts = await Promise.all(layers.map((layer) => judgeLayer(layer, { bwrap, limits, gitDir, launchedAt })));
    const denied = closed ? await deniedPaths(limits, "write", limits.roots) : [];
    // After a pause or a crash, the command may have exited long ago, and what was made since is the user's.
    const exitedAt = end.kind === "exited" ? statSync(job.exitPath).mtimeMs : Infinity;
    const isTheCommands = (path: string): boolean =>
      (lstatSync(path, { throwIfNoEntry: false })?.birthtimeMs ?? Infinity) <= exitedAt;
    const intruding = denied.filter(
      (path) => !closed?.includes(path) && limits.isInProject(path) && isTheCommands(path),
    );
    return {
      permitted: verdicts.flatMap(({ permitted }) => permitted),
      intruding,
      outdated: verdicts.flatMap(({ outdated }) => outdated),
      refused: [...verdicts.flatMap(({ refused }) => refused), ...intruding],
    };
  }

  /** The files are moved and not deleted, since the user may have made them while the command ran. */
  private async setAside(job: JobFolder, paths: string[]): Promise<void> {
    const { limits, run } = this;
    const folder = join(job.path, "refused");
    for (const path of paths.filter((one) => lstatSync(one, { throwIfNoEntry: false }))) {
      const name = isInside(limits.roots[0], path) ? relative(limits.roots[0], path) : path;
      await cp(path, join(folder, name), { recursive: true, verbatimSymlinks: true });
      await rm(path, { recursive: true });
      await run.writer.warn(`${name} appeared while a command ran, against a deny rule, and was moved to ${folder}`);
    }
  }

  private async makeLayers(bwrap: string, roots: string[], scratch: string): Promise<Layer[]> {
    if (!roots.every((root) => canOverlay(bwrap, root))) {
      await this.run.writer.warn(NO_OVERLAY);
      return [];
    }
    return roots.map((root, at) => {
      const layer = { root, upper: join(scratch, `upper-${at}`), work: join(scratch, `work-${at}`) };
      for (const folder of [layer.upper, layer.work]) mkdirSync(folder, { recursive: true });
      return layer;
    });
  }

  private gitFolders(): Promise<GitFolders | undefined> {
    this.run.gitFolders ??= findGitFolders(this.limits.projectRoot);
    return this.run.gitFolders;
  }

  private scratchOf(job: JobFolder): string {
    return sandboxFolder(this.run.folder.runId, basename(job.path));
  }
}
