import { stepflowHome } from "../../project/paths.js";
import { readJson, writeJson } from "../../project/system/files.js";
import { Lock } from "../../project/system/lock.js";
import { endProcess, isAlive, type ProcessIdentity } from "../../project/system/processes.js";

export const START_TIMEOUT_MS = 60_000;
export const SHUTDOWN_GRACE_MS = 5000;

export interface Server extends ProcessIdentity {
  address: string;
  uiUrl: string;
  /** False during start-up. The server is recorded before that, so a crash cannot lead to two on one database. */
  isReady: boolean;
}

/** What the host needs to know of a server that has just been started. */
export interface ServerLaunch {
  server: Server;
  program: string;
  namespace: string;
  retentionDays: number;
}

export function enginePath(...parts: string[]): string {
  return stepflowHome("engine", ...parts);
}

/** Held by whoever starts or stops the server. */
export function engineLock(): Lock {
  return new Lock(enginePath("lock"));
}

export function recordServer(server: Server): Promise<void> {
  return writeJson(enginePath("server.json"), server);
}

export function recordedServer(): Server | undefined {
  return readJson<Server>(enginePath("server.json"));
}

export function runningServer(): Server | undefined {
  const server = recordedServer();
  return server?.isReady && isAlive(server) ? server : undefined;
}

/** The caller holds the engine's lock. */
export async function endServer(): Promise<void> {
  const server = recordedServer();
  if (!server || !isAlive(server)) return;
  await recordServer({ ...server, isReady: false });
  await endProcess(server, server.isReady ? SHUTDOWN_GRACE_MS : 0);
}
