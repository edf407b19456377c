import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { listFolder, readJson, unlessMissing, writeJson } from "./system/files.js";
import { folderId } from "./system/folders.js";
import { isAliveAnywhere, isCopiedRecord, MACHINE, type MachineProcess } from "./system/machines.js";
import {
  listProcesses,
  type ProcessIdentity,
  type ProcessInfo,
  signalProcess,
  variableOf,
} from "./system/processes.js";
import { waitUntil } from "./system/wait.js";

/** Holds the job's folder in each of its processes, which finds those that left its process group. */
export const JOB_VARIABLE = "STEPFLOW_JOB";

/** Is set in the host process alone. */
export const HOST_VARIABLE = "STEPFLOW_HOST";

const KILL_GRACE_MS = 1500;
/** How long a job on another machine takes to find the note that it is killed, and to end itself. */
const REMOTE_KILL_MS = 3000;

export interface JobLaunch extends MachineProcess {
  /** By {@link uptimeMs}. */
  at: number;
  /** By the calendar, which is all that other machines share. */
  date: number;
  /** The value of {@link JOB_VARIABLE} in its processes: where the job's folder was, before any move. */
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

/** By folder, the jobs that this process knows to have been launched, whatever becomes of their files. */
const launched = new Map<string, JobLaunch | undefined>();

/** The files through which any process, before or after a crash, follows one shell command. */
export class JobFolder {
  readonly path: string;
  readonly commandPath: string;
  readonly launchPath: string;
  readonly outputPath: string;
  readonly exitPath: string;
  readonly killedPath: string;

  constructor(path: string) {
    this.path = path;
    this.commandPath = join(path, "command");
    this.launchPath = join(path, "launch.json");
    this.outputPath = join(path, "output.log");
    this.exitPath = join(path, "exit");
    this.killedPath = join(path, "killed.json");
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

  /** From now on, this process takes the job for lost, and not for new, if its files are deleted. */
  remember(launch: JobLaunch): void {
    launched.set(this.path, launch);
  }

  /** Whether the folder is a copy, so that the process on record is the original's. */
  isCopy(launch = readJson<JobLaunch>(this.launchPath)): boolean {
    if (!launch) return false;
    if (launch.folder !== undefined) return isCopiedRecord(launch, this.path);
    // Record format 1 has no folder id, but the process names its folder.
    const original = launch.host === MACHINE ? variableOf(launch.pid, JOB_VARIABLE) : undefined;
    return original !== undefined && isCopiedRecord({ ...launch, folder: folderId(original) }, this.path);
  }

  state(): JobState {
    const launch = readJson<JobLaunch>(this.launchPath);
    if (!launch) return { kind: launched.has(this.path) ? "lost" : "new" };
    const killed = readJson<KillCause>(this.killedPath);
    if (killed) return { kind: killed };
    // Liveness is read first, because the process writes its files and then goes.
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

/** Processes that are marked as the jobs', were found before, or descend from or share a live group with those. */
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

/** Ends every process of these jobs, politely at first, and returns once none lives. */
export async function killJobs(jobs: JobFolder[], cause: KillCause = "stopped"): Promise<void> {
  if (jobs.length === 0) return;
  // Noted first, or the exit code of a killed command could pass for its result.
  const running = jobs.filter((job) => job.state().kind === "running");
  await Promise.all(running.map((job) => writeJson(job.killedPath, cause)));
  if (running.some((job) => job.launch()?.host !== MACHINE)) await sleep(REMOTE_KILL_MS);
  await killProcesses(jobs);
}

/** The same, for jobs whose records are being deleted. It writes nothing, and reaches only this machine. */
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
