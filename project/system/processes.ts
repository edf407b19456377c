import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { systemCodeOf } from "../../protocol/errors.js";
import { PRIVATE_FILE } from "./files.js";
import { waitUntil } from "./wait.js";

/** Identifies a process permanently. A pid alone is not enough, because pids are reused, especially after a reboot. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

export interface ProcessInfo extends ProcessIdentity {
  parent: number;
  group: number;
}

const HAS_PROCFS = process.platform === "linux";
export const BOOT_ID = HAS_PROCFS ? readProc("sys/kernel/random/boot_id").slice(0, 8) : "";

/** Empty if the process has gone, or is another user's. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}

function fromProcfs(pid: number): ProcessInfo[] {
  const stat = readProc(`${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (stat === "" || fields[0] === "Z") return [];
  return [{ pid, parent: Number(fields[1]), group: Number(fields[2]), started: `${BOOT_ID}:${fields[19]}` }];
}

function fromPs(selection: string[]): ProcessInfo[] {
  const { stdout } = spawnSync("/bin/ps", [...selection, "-o", "pid=,ppid=,pgid=,state=,lstart="], {
    encoding: "utf8",
    env: { LC_ALL: "C", TZ: "UTC" },
  });
  return stdout.split("\n").flatMap((line) => {
    const [pid, parent, group, state, ...started] = line.trim().split(/\s+/);
    if (state === undefined || state.startsWith("Z")) return [];
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), started: started.join(" ") }];
  });
}

/** Returns the identity of the live process with this pid. A zombie does not count as live. */
export function identify(pid: number): ProcessIdentity | undefined {
  const [found] = HAS_PROCFS ? fromProcfs(pid) : fromPs(["-p", String(pid)]);
  return found && { pid, started: found.started };
}

export function identifySelf(): ProcessIdentity {
  const self = identify(process.pid);
  if (!self) throw new Error("stepflow cannot read the list of processes. It runs on Linux, macOS and WSL.");
  return self;
}

export function isAlive({ pid, started }: ProcessIdentity): boolean {
  return identify(pid)?.started === started;
}

export function listProcesses(): ProcessInfo[] {
  if (!HAS_PROCFS) return fromPs(["-A"]);
  return readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? fromProcfs(Number(name)) : []));
}

/** The value of one variable in a process's starting environment, where the system shows it. */
export function variableOf(pid: number, name: string): string | undefined {
  return readProc(`${pid}/environ`)
    .split("\0")
    .find((entry) => entry.startsWith(`${name}=`))
    ?.slice(name.length + 1);
}

/** The pids of a process's parent, that one's parent and so on, where the system shows them. */
export function ancestorsOf(pid: number): number[] {
  const parent = fromProcfs(pid)[0]?.parent;
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

/** This process's hard limit on file locks, or `NaN` if it has none. */
export function ownLockLimit(): number {
  return Number(/^Max file locks +\S+ +(\d+)/m.exec(readProc("self/limits"))?.[1]);
}

/** A process's working directory, where the system shows it. */
export function directoryOf(pid: number): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return undefined;
  }
}

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (systemCodeOf(error) !== "ESRCH") throw error;
  }
}

/** Asks a process to exit, kills it if it has not within the grace period, and returns once it is gone. */
export async function endProcess(target: ProcessIdentity, graceMs = 1000): Promise<void> {
  const isGone = (): boolean => !isAlive(target);
  if (isGone()) return;
  if (graceMs > 0) {
    signalProcess(target.pid, "SIGTERM");
    if (await waitUntil(isGone, graceMs)) return;
  }
  signalProcess(target.pid, "SIGKILL");
  await waitUntil(isGone);
}

export interface Placement {
  /** The file to which the child's output is appended. */
  log: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** Makes the child's stdin a pipe, which closes when this process exits. */
  hasInputPipe?: boolean;
}

/** Starts a program that outlives this process and its terminal. */
export async function spawnDetached(program: string, args: string[], place: Placement): Promise<ChildProcess> {
  const log = openSync(place.log, "a", PRIVATE_FILE);
  try {
    const { cwd, env, hasInputPipe } = place;
    const child = spawn(program, args, {
      cwd,
      env,
      detached: true,
      stdio: [hasInputPipe ? "pipe" : "ignore", log, log],
    });
    await once(child, "spawn");
    child.unref();
    return child;
  } finally {
    closeSync(log);
  }
}

/** Runs `prepare`, then sends the line that the child awaits on stdin. If `prepare` fails, the child gets EOF. */
export async function releaseAfter({ stdin }: ChildProcess, prepare: () => Promise<void>): Promise<void> {
  // Ignore a broken pipe: the caller detects a dead child in the usual way.
  stdin?.on("error", () => undefined);
  try {
    await prepare();
    stdin?.write("\n");
  } finally {
    stdin?.end();
  }
}

export function hasExited(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}
