import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { JOB_LOCK_LIMIT, JOB_VARIABLE, type JobFolder, type JobState, killJobs, msSince } from "../../project/jobs.js";
import type { KeyMask } from "../../project/key-mask.js";
import { PRIVATE_FILE, writeDurably } from "../../project/system/files.js";
import { identify, releaseAfter } from "../../project/system/processes.js";
import { systemCodeOf } from "../../protocol/errors.js";
import { A2A_TOKEN_VARIABLE } from "../../protocol/setup/roles.js";
import type { RunContext } from "../run-context.js";
import type { TaskControl } from "../tasks/task-control.js";

const POLL_MS = 200;

/**
 * The shell script that runs a job. It waits for a line on stdin, sent once the launch is recorded, so no crash can
 * launch a command twice. The command is read from a file because an argument's length is limited. Writing the exit
 * code is retried on a full disk, and its file is opened first in case the project is renamed. In a fleet, the script
 * also touches launch.json as a heartbeat, and kills the job when another machine writes killed.json. Arguments
 * after the first are the sandbox's command line.
 */
const WRAPPER = `
read -r || { rm -f "$${JOB_VARIABLE}/launch.json"; exit; }
[ "$1" = shared ] && while sleep 1 && kill -0 $$ && [ ! -s "$${JOB_VARIABLE}/exit" ]; do
  touch -c "$${JOB_VARIABLE}/launch.json"
  [ -e "$${JOB_VARIABLE}/killed.json" ] && { trap "" TERM; kill -TERM 0; sleep 1; kill -KILL 0; }
done &
exec 3>>"$${JOB_VARIABLE}/exit" || exit
ulimit -x ${JOB_LOCK_LIMIT} 2>/dev/null
"\${@:2}" bash -c 'eval "$(<"$${JOB_VARIABLE}/command")"' bash </dev/null >>"$${JOB_VARIABLE}/output.log" 2>&1 3>&-
code=$?
until echo $code >&3 || [ ! -d "$${JOB_VARIABLE}" ]; do sleep 1; done`;

/** The sandbox's command line, and the variables that it sets. */
export interface Confined {
  argv: string[];
  env: Record<string, string>;
}

export interface Command {
  command: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** Variables that a script has set. They must not reach the shell around a sandbox, which BASH_ENV would take over. */
  givenEnv?: Record<string, string>;
  /** Called just before the launch. It resolves with `undefined` if the command needs no sandbox. */
  confine?: (env: NodeJS.ProcessEnv) => Promise<Confined | undefined>;
  keyMask: KeyMask;
  timeoutMs?: number;
  /** Whether processes on other machines may monitor the job. */
  isShared: boolean;
}

export type JobEnd = Exclude<JobState, { kind: "new" | "running" }>;

const ENGINE_SECRETS = /^TEMPORAL_(API_KEY|TLS_CLIENT_KEY_DATA|CODEC_AUTH|GRPC_META_.*)$/;

/** Returns this process's environment plus `extra`, without the keys of the model providers, the engine and A2A. */
export function commandEnvironment(
  { setup: { models, fleet, plugins = [] }, keyMask }: RunContext,
  extra?: NodeJS.ProcessEnv,
): Pick<Command, "env" | "isShared" | "keyMask"> {
  const isSecret = (name: string): boolean =>
    models.keyVariables.includes(name) || ENGINE_SECRETS.test(name) || name === A2A_TOKEN_VARIABLE;
  const inherited = Object.entries(process.env).filter(([name]) => !isSecret(name));
  const env: NodeJS.ProcessEnv = { ...Object.fromEntries(inherited), ...extra };
  const programs = plugins.flatMap(({ root, isTrusted }) => (isTrusted ? join(root, "bin") : [])).filter(existsSync);
  if (programs.length > 0) env["PATH"] = [env["PATH"], ...programs].join(delimiter);
  return { env, isShared: fleet !== undefined, keyMask };
}

const LAUNCH_ADVICE: Record<string, string> = {
  E2BIG: "Its environment is too large for the system. Write long values to a file, and pass the file's path.",
  ENOENT: "bash is not on its PATH, or its cwd is gone.",
};

async function spawnWrapper(job: JobFolder, { cwd, env, givenEnv, isShared, confine }: Command): Promise<ChildProcess> {
  const confined = await confine?.({ ...env, ...givenEnv });
  const inner = Object.entries({ ...givenEnv, ...confined?.env }).filter(([name]) => name !== JOB_VARIABLE);
  const sandbox = confined ? [...confined.argv, ...inner.flatMap((pair) => ["--setenv", ...pair]), "--chdir", cwd] : [];
  try {
    const child = spawn("bash", ["-c", WRAPPER, "bash", isShared ? "shared" : "", ...sandbox], {
      cwd,
      env: { ...env, ...(!confined && givenEnv), [JOB_VARIABLE]: job.path },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    await once(child, "spawn");
    return child;
  } catch (error) {
    const code = systemCodeOf(error) ?? "";
    if (code in LAUNCH_ADVICE) throw new Error(`The command cannot be launched (${code}). ${LAUNCH_ADVICE[code]}`);
    throw error;
  }
}

async function launch(job: JobFolder, command: Command): Promise<ChildProcess> {
  await writeDurably(job.commandPath, command.command);
  for (const path of [job.outputPath, job.exitPath]) appendFileSync(path, "", { mode: PRIVATE_FILE });
  const child = await spawnWrapper(job, command);
  const identity = identify(child.pid ?? 0) ?? { pid: child.pid ?? 0, started: "" };
  await releaseAfter(child, async () => job.remember(await job.recordLaunch(identity)));
  return child;
}

/** Launches the command unless it was launched before, and waits for it to end. A suspension leaves it running. */
export async function runToEnd(
  job: JobFolder,
  command: Command,
  control: TaskControl,
  whileRunning?: () => Promise<void>,
): Promise<JobEnd> {
  let wake = (): void => undefined;
  for (;;) {
    control.progress();
    const state = job.state();
    if (state.kind === "running") job.remember(state.launch);
    // A job also looks lost when the whole project has been moved, and then it must be left running.
    if (state.kind === "lost") control.throwIfShouldStop();
    if (state.kind !== "new" && state.kind !== "running") {
      // Kill the leftover processes of a stopped or lost command, so that they do not run alongside the next one.
      if (state.kind !== "exited") await killJobs([job]);
      await command.keyMask.file(job.outputPath);
      return state;
    }
    control.throwIfShouldStop();
    if (state.kind === "new") {
      (await launch(job, command)).once("exit", () => wake());
    } else if (msSince(state.launch) > (command.timeoutMs ?? Infinity)) {
      await killJobs([job], "timed-out");
    } else {
      await whileRunning?.();
      await new Promise<void>((resolve, reject) => {
        wake = resolve;
        sleep(POLL_MS, undefined, { signal: control.signal }).then(resolve, reject);
      });
    }
  }
}
