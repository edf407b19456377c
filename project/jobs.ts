import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readJson, unlessMissing, writeJson } from "./system/files.js";
import { HOST, type HostedProcess, isAliveAnywhere } from "./system/hosts.js";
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

const KILL_GRACE_MS = 1500;
/** How long a job on another host takes to find the note that it is killed, and to end itself. */
const REMOTE_KILL_MS = 3000;

export interface JobLaunch extends HostedProcess {
  /** By {@link uptimeMs}. */
  at: number;
  /** By the calendar, which is all that other hosts share. */
  date: number;
}

export type KillCause = "timed-out" | "stopped";

/** A clock that every process of this boot shares, and that nobody can set. On Linux it stands still during sleep. */
function uptimeMs(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

export function launchOf(identity: ProcessIdentity): JobLaunch {
  return { ...identity, host: HOST, at: uptimeMs(), date: Date.now() };
}

export function msSince({ host, at, date }: JobLaunch): number {
  return host === HOST ? uptimeMs() - at : Date.now() - date;
}

export type JobState =
  | { kind: "new" }
  | { kind: "running"; launch: JobLaunch }
  | { kind: "exited"; exitCode: number }
  | { kind: KillCause }
  /** The process is gone and left no exit code. */
  | { kind: "lost" };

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

  launch(): JobLaunch | undefined {
    return readJson<JobLaunch>(this.launchPath);
  }

  state(): JobState {
    const launch = this.launch();
    if (!launch) return { kind: "new" };
    const killed = readJson<KillCause>(this.killedPath);
    if (killed) return { kind: killed };
    // Liveness is read first, because the process writes its files and then goes.
    const isRunning = isAliveAnywhere(launch, this.launchPath);
    const exit = unlessMissing(() => readFileSync(this.exitPath, "utf8"));
    if (exit?.endsWith("\n")) return { kind: "exited", exitCode: Number(exit) };
    if (isRunning) return { kind: "running", launch };
    return existsSync(this.launchPath) ? { kind: "lost" } : { kind: "new" };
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
    found.push(...all.filter((other) => (other.parent === pid || other.group === pid) && !found.includes(other)));
  }
  return found;
}

/** Ends every process of these jobs, politely at first, and returns once none lives. */
export async function killJobs(jobs: JobFolder[], cause: KillCause = "stopped"): Promise<void> {
  if (jobs.length === 0) return;
  // Noted first, or the exit code of a killed command could pass for its result.
  const running = jobs.filter((job) => job.state().kind === "running");
  await Promise.all(running.map((job) => writeJson(job.killedPath, cause)));
  if (running.some((job) => job.launch()?.host !== HOST)) await sleep(REMOTE_KILL_MS);
  const paths = new Set(jobs.map(({ path }) => path));
  let living: ProcessIdentity[] = jobs.flatMap((job) => job.launch() ?? []);
  const sweep = (signal?: NodeJS.Signals): boolean => {
    living = findProcesses(paths, living);
    if (signal) for (const { pid } of living) signalProcess(pid, signal);
    return living.length === 0;
  };
  if (sweep("SIGTERM") || (await waitUntil(sweep, KILL_GRACE_MS))) return;
  await waitUntil(() => sweep("SIGKILL"), KILL_GRACE_MS * 4);
}
