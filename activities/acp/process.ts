import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type CliSettings, howToInstall } from "../../agents/clis.js";
import { type JobFolder, killJobs } from "../../project/jobs.js";
import { identify } from "../../project/system/processes.js";
import { messageOf } from "../../protocol/errors.js";
import { endWithWorker, prepareHelper, stderrTail } from "../jobs/helpers.js";
import { ModelFailure } from "../models/failure.js";
import type { TaskContext } from "../tasks/context.js";

/** Time for the CLI to save its session after its standard input is closed. */
const SHUTDOWN_GRACE_MS = 2000;

type Child = ChildProcessByStdio<Writable, Readable, null>;

/** The coding CLI process of one agent. */
export class CliProcess {
  readonly child: Child;
  readonly exited: Promise<void>;
  private readonly job: JobFolder;

  private constructor(child: Child, job: JobFolder) {
    this.child = child;
    this.job = job;
    const forget = endWithWorker(child.pid ?? 0);
    this.exited = new Promise<void>((resolve) => child.once("exit", () => resolve())).then(forget);
    // A broken pipe is ignored, since the process's exit gives a better error.
    child.stdin.on("error", () => undefined);
  }

  static async start({ run, task, workspace }: TaskContext, name: string, settings: CliSettings): Promise<CliProcess> {
    const job = run.folder.job(task.id, "cli");
    const { command, args, env, stderr } = await prepareHelper(job, run, settings, workspace.env);
    const child = spawn(command, args, { cwd: workspace.cwd, env, detached: true, stdio: ["pipe", "pipe", stderr] });
    closeSync(stderr);
    await once(child, "spawn").catch((error: unknown) => {
      throw new ModelFailure(
        "unusable",
        `Cannot start acp/${name} (${messageOf(error)}). ${howToInstall(name, settings)}`,
      );
    });
    const started = new CliProcess(child as Child, job);
    const identity = identify(child.pid ?? 0);
    if (identity) await job.recordLaunch(identity);
    return started;
  }

  stderrTail(): Promise<string> {
    return stderrTail(this.job);
  }

  /** Ends the CLI and its child processes. Use `at once` in the middle of a turn. */
  async end(how: "gently" | "at once"): Promise<void> {
    this.child.stdin.end();
    if (how === "gently") await Promise.race([this.exited, sleep(SHUTDOWN_GRACE_MS)]);
    await killJobs([this.job]);
  }
}
