import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { JOB_VARIABLE, type JobFolder, type JobLaunch, type JobState, killJobs, uptimeMs } from "../../project/jobs.js";
import { writeDurably, writeJson } from "../../project/system/files.js";
import { identify } from "../../project/system/processes.js";
import type { Oversight } from "../tasks/oversight.js";

const POLL_MS = 200;

/**
 * Waits for a go-ahead, which comes only once the launch is on record, so no crash can launch a command twice. The
 * command is read from a file because an argument's length is limited.
 */
const WRAPPER = `
read -r || { rm -f "$${JOB_VARIABLE}/launch.json"; exit; }
bash -c 'eval "$(<"$${JOB_VARIABLE}/command")"' bash </dev/null >>"$${JOB_VARIABLE}/output.log" 2>&1
echo $? >"$${JOB_VARIABLE}/exit"`;

export interface Command {
  command: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs?: number;
}

export type JobEnd = Exclude<JobState, { kind: "new" | "running" }>;

/** This process's environment without the keys of the model providers and the engine. */
export function commandEnvironment(keyVariables: readonly string[]): NodeJS.ProcessEnv {
  const withheld = new Set([...keyVariables, "TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA"]);
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !withheld.has(name)));
}

async function launch(job: JobFolder, { command, cwd, env }: Command): Promise<ChildProcess> {
  await writeDurably(job.commandPath, command);
  const child = spawn("bash", ["-c", WRAPPER], {
    cwd,
    env: { ...env, [JOB_VARIABLE]: job.path },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  await once(child, "spawn");
  // A wrapper that dies before its go-ahead shows as a lost job.
  child.stdin.on("error", () => undefined);
  let goAhead = "";
  try {
    const identity = identify(child.pid ?? 0) ?? { pid: child.pid ?? 0, started: "" };
    await writeJson(job.launchPath, { ...identity, at: uptimeMs() } satisfies JobLaunch);
    goAhead = "\n";
  } finally {
    child.stdin.end(goAhead);
  }
  return child;
}

/** Launches the command unless it ever was, and waits for its end. A suspension leaves it running, to be attached again. */
export async function runToEnd(
  job: JobFolder,
  command: Command,
  oversight: Oversight,
  whileRunning?: () => Promise<void>,
): Promise<JobEnd> {
  let wake = (): void => undefined;
  for (;;) {
    oversight.progress();
    const state = job.state();
    if (state.kind !== "new" && state.kind !== "running") {
      // What is left of a command that did not end by itself must not run beside the next one.
      if (state.kind !== "exited") await killJobs([job]);
      return state;
    }
    oversight.checkpoint();
    if (state.kind === "new") {
      (await launch(job, command)).once("exit", () => wake());
    } else if (uptimeMs() - state.launch.at > (command.timeoutMs ?? Infinity)) {
      await killJobs([job], "timed-out");
    } else {
      await whileRunning?.();
      await new Promise<void>((resolve, reject) => {
        wake = resolve;
        sleep(POLL_MS, undefined, { signal: oversight.signal }).then(resolve, reject);
      });
    }
  }
}
