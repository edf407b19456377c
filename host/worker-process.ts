import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Duplex } from "node:stream";
import { packagePath } from "../project/paths.js";
import { PRIVATE_FILE } from "../project/system/files.js";
import type { ParentApi, WorkerApi } from "./api.js";
import { type RunEnvironment, startupVariables } from "./environment.js";
import { connectRpc, type Remote } from "./rpc.js";

/** A worker process, as the process that has started it sees it. */
export interface WorkerProcess<Api extends object = WorkerApi> {
  child: ChildProcess;
  api: Remote<Api>;
  /** Closes when the worker exits. */
  socket: Duplex;
}

interface SpawnOptions {
  /** The file for what the process itself prints, such as a fatal error of Node's. */
  log: string;
  served: Partial<ParentApi>;
  /** A spare loads everything at once. Any other worker takes its run's lock first. */
  isSpare?: boolean;
  /** The file to run, for a worker that serves no run. */
  program?: string;
}

/** Starts a worker that waits for its assignment, on a socket that is its descriptor 3. */
export function spawnWorker<Api extends object = WorkerApi>(
  environment: RunEnvironment,
  { log, served, isSpare, program = packagePath("dist", "worker", "main.js") }: SpawnOptions,
): WorkerProcess<Api> {
  const output = openSync(log, "a", PRIVATE_FILE);
  try {
    const child = spawn(environment.node, [program, ...(isSpare ? ["--spare"] : [])], {
      cwd: environment.startIn,
      env: { HOME: environment.variables["HOME"], ...startupVariables(environment) },
      detached: true,
      stdio: ["ignore", output, output, "pipe"],
    });
    const socket = child.stdio[3] as Duplex;
    child.on("error", (error) => {
      console.error(error);
      socket.destroy();
    });
    return { child, socket, api: connectRpc<Api>(socket, served) };
  } finally {
    closeSync(output);
  }
}
