import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { listFolder, readJson, unlessMissing, writeJson } from "./system/files.js";
import { folderId } from "./system/folders.js";
import { isAliveAnywhere, isCopiedRecord, MACHINE, type MachineProcess } from "./system/machines.js";
import {
  ancestorsOf,
  listProcesses,
  ownLockLimit,
  type ProcessIdentity,
  type ProcessInfo,
  signalProcess,
  variableOf,
} from "./system/processes.js";
import { waitUntil } from "./system/wait.js";

/** Set to the job's folder in each of its processes, so that even those that left its process group can be found. */
export const JOB_VARIABLE = "STEPFLOW_JOB";

/**
 * A second mark on a job's processes, which clearing the environment or leaving the process tree does not remove. It is
 * set as the limit on file locks (`ulimit -x`), which processes inherit and Linux does not enforce.
 */
export const JOB_LOCK_LIMIT = 2_147_400_017;

/** Set only in the host process. */
export const HOST_VARIABLE = "STEPFLOW_HOST";

const KILL_GRACE_MS = 1500;
/** How long a job on another machine takes to notice killed.json and exit. */
const REMOTE_KILL_MS = 3000;

export interface JobLaunch extends MachineProcess {
  /** The launch time, by {@link uptimeMs}. */
  at: number;
  /** The launch time by the wall clock, the only clock that other machines share. */
  date: number;
  /** The value of {@link JOB_VARIABLE} in the job's processes: the path of the job's folder at launch. */
  mark?: string;
}

export type KillCause = "timed-out" | "stopped";

/** A clock that every process of this boot shares, and that nobody can set. On Linux it stands still during sleep. */
function uptimeMs(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

export function msSince({ host, at, date }: JobLaunch): number {
  return host === MACHINE ? uptimeMs() - at : Date.now() - date;
}

export type JobState =
  | { kind: "new" }
  | { kind: "running"; launch: JobLaunch }
  | { kind: "exited"; exitCode: number }
  | { kind: KillCause }
  /** The process is gone and left no exit code. */
  | { kind: "lost" };

/** The launches that this process has seen, by job folder. They are remembered even if the files are deleted. */
const launched = new Map<string, JobLaunch | undefined>();

/** The files through which any process, before or after a crash, follows one shell command. */
export class JobFolder {
  readonly path: string;
  readonly commandPath: string;
  readonly launchPath: string;
  readonly outputPath: string;
  readonly exitPath: string;
  readonly killedPath: string;
  readonly sandboxPath: string;
  readonly checkPath: string;

  constructor(path: string) {
    this.path = path;
    this.commandPath = join(path, "command");
    this.launchPath = join(path, "launch.json");
    this.outputPath = join(path, "output.log");
    this.exitPath = join(path, "exit");
    this.killedPath = join(path, "killed.json");
    this.sandboxPath = join(path, "sandbox.json");
    this.checkPath = join(path, "check.json");
  }

  /** The launch on record, or the one that this process saw before the record was deleted. */
  launch(): JobLaunch | undefined {
    return readJson<JobLaunch>(this.launchPath) ?? launched.get(this.path);
  }

  async recordLaunch(identity: ProcessIdentity): Promise<JobLaunch> {
    const place = { host: MACHINE, folder: folderId(this.path), mark: this.path };
    const launch = { ...identity, ...place, at: uptimeMs(), date: Date.now() };
    await writeJson(this.launchPath, launch);
    return launch;
  }

  /** Remembers the launch, so that this process treats the job as lost rather than new if its files are deleted. */
  remember(launch: JobLaunch): void {
    launched.set(this.path, launch);
  }

  /** Whether the folder is a copy, in which case the recorded process belongs to the original. */
  isCopy(launch = readJson<JobLaunch>(this.launchPath)): boolean {
    if (!launch) return false;
    if (launch.folder !== undefined) return isCopiedRecord(launch, this.path);
    // Record format 1 has no folder id, but the process's environment names its job folder.
    const original = launch.host === MACHINE ? variableOf(launch.pid, JOB_VARIABLE) : undefined;
    return original !== undefined && isCopiedRecord({ ...launch, folder: folderId(original) }, this.path);
  }

  state(): JobState {
    const launch = readJson<JobLaunch>(this.launchPath);
    if (!launch) return { kind: launched.has(this.path) ? "lost" : "new" };
    const killed = readJson<KillCause>(this.killedPath);
    if (killed) return { kind: killed };
    // Check liveness first, because the process writes its exit code before it exits.
    const isRunning = isAliveAnywhere(launch, this.launchPath) && !this.isCopy(launch);
    const exit = unlessMissing(() => readFileSync(this.exitPath, "utf8"));
    if (exit?.endsWith("\n")) return { kind: "exited", exitCode: Number(exit) };
    if (isRunning) return { kind: "running", launch };
    return existsSync(this.launchPath) ? { kind: "lost" } : this.state();
  }
}

/** The jobs in a folder whose names start with `prefix`, including deleted ones that this process remembers. */
export function jobsIn(folder: string, prefix = ""): JobFolder[] {
  const start = `${folder}/${prefix}`;
  const remembered = [...launched.keys()].filter((path) => path.startsWith(start)).map((path) => basename(path));
  return [...new Set([...listFolder(folder), ...remembered])]
    .filter((name) => name.startsWith(prefix))
    .map((name) => new JobFolder(join(folder, name)));
}

/** Finds the jobs of this folder that still have a process but whose own folders were deleted, and remembers them. */
export function rememberDeletedJobs(folder: string): void {
  for (const { pid } of listProcesses()) {
    const path = variableOf(pid, JOB_VARIABLE) ?? "";
    if (dirname(path) === folder && !launched.has(path) && !existsSync(new JobFolder(path).launchPath))
      launched.set(path, undefined);
  }
}

/** Finds `roots`, the processes marked with one of `paths`, and their descendants and process group members. */
function findProcesses(paths: Set<string>, roots: ProcessIdentity[]): ProcessInfo[] {
  const all = listProcesses().filter(({ pid }) => pid !== process.pid);
  const known = new Set(roots.map(({ pid, started }) => `${pid}@${started}`));
  const found = all.filter(
    ({ pid, started }) => known.has(`${pid}@${started}`) || paths.has(variableOf(pid, JOB_VARIABLE) ?? ""),
  );
  for (const { pid } of found) {
    const related = all.filter((other) => (other.parent === pid || other.group === pid) && !found.includes(other));
    // A job may have started the host, whose workers belong to other runs.
    found.push(...related.filter((other) => variableOf(other.pid, HOST_VARIABLE) === undefined));
  }
  return found;
}

export function hasProcesses(job: JobFolder): boolean {
  return findProcesses(new Set([job.path]), []).length > 0;
}

/** Whether this process descends from a job, a hook, an MCP server or a coding CLI that stepflow started. */
export function isTaskProcess(): boolean {
  const isMarked = (pid: number): boolean => variableOf(pid, JOB_VARIABLE) !== undefined;
  return (
    Boolean(process.env[JOB_VARIABLE]) || ownLockLimit() === JOB_LOCK_LIMIT || ancestorsOf(process.pid).some(isMarked)
  );
}

/** Ends every process of these jobs, with SIGTERM and then SIGKILL, and waits for them to exit. */
export async function killJobs(jobs: JobFolder[], cause: KillCause = "stopped"): Promise<void> {
  if (jobs.length === 0) return;
  // Record the cause first, or the exit code of a killed command could be mistaken for its result.
  const running = jobs.filter((job) => job.state().kind === "running");
  await Promise.all(running.map((job) => writeJson(job.killedPath, cause)));
  if (running.some((job) => job.launch()?.host !== MACHINE)) await sleep(REMOTE_KILL_MS);
  await killProcesses(jobs);
}

/** Like {@link killJobs}, but writes nothing and reaches only this machine. For jobs whose records are deleted. */
export async function killProcesses(given: JobFolder[]): Promise<void> {
  const jobs = given.filter((job) => !job.isCopy());
  const paths = new Set(jobs.flatMap((job) => [job.path, job.launch()?.mark ?? job.path]));
  let living: ProcessIdentity[] = jobs.flatMap((job) => job.launch() ?? []);
  const sweep = (signal?: NodeJS.Signals): boolean => {
    living = findProcesses(paths, living);
    if (signal) for (const { pid } of living) signalProcess(pid, signal);
    return living.length === 0;
  };
  if (sweep("SIGTERM") || (await waitUntil(sweep, KILL_GRACE_MS))) return;
  await waitUntil(() => sweep("SIGKILL"), KILL_GRACE_MS * 4);
}
