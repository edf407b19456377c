// Reaches the user's host, and starts one if there is none.
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import type { ServerHooks } from "../engine/embedded/server.js";
import { HOST_VARIABLE } from "../project/jobs.js";
import { packagePath, stepflowHome } from "../project/paths.js";
import { PRIVATE_FILE } from "../project/system/files.js";
import { makePrivateFolder } from "../project/system/folders.js";
import { Lock } from "../project/system/lock.js";
import { endProcess, hasExited, spawnDetached } from "../project/system/processes.js";
import { waitUntil, withTimeout } from "../project/system/wait.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import type { HostApi } from "./api.js";
import { currentEnvironment } from "./environment.js";
import { Outbox } from "./notifications/outbox.js";
import { type HostRecord, hostPath, runningHost, thisInstallation } from "./record.js";
import { connectRpc, type Remote } from "./rpc.js";

/** A host that does not answer for this long is frozen, and is replaced. */
const ANSWER_TIMEOUT_MS = 10_000;
const TRIES = 4;

export interface HostConnection {
  host: Remote<HostApi>;
  socket: Socket;
}

interface ConnectOptions {
  /** The calls that the host may make in return. */
  served?: object;
  /** Workers take the host as it is. Otherwise those of two installations would replace each other's for ever. */
  isAnyInstallation?: boolean;
}

/** Returns undefined if the host is frozen, has died, or belongs to the wrong installation. */
async function open(
  record: HostRecord,
  { served = {}, isAnyInstallation }: ConnectOptions,
): Promise<HostConnection | undefined> {
  if (!isAnyInstallation && record.installation !== thisInstallation()) return undefined;
  const socket = connect(record.socket);
  const host = connectRpc<HostApi>(socket, served);
  const isAnswered = once(socket, "connect")
    .then(() => host.ping())
    .then(
      () => true,
      () => false,
    );
  if (await withTimeout(isAnswered, ANSWER_TIMEOUT_MS)) return { host, socket };
  socket.destroy();
  return undefined;
}

/** Held by whoever starts or stops the host. */
function hostLock(): Lock {
  return new Lock(hostPath("lock"));
}

async function launch(): Promise<void> {
  const { loadEngineSettings } = await import("../engine/settings.js");
  const idleMs = loadEngineSettings().settings.embedded.idle_minutes * 60_000;
  makePrivateFolder(hostPath());
  // On a full disk this fails with the cause, which the host itself could not log.
  appendFileSync(hostPath("host.log"), `${new Date().toISOString()} Starting a host\n`, { mode: PRIVATE_FILE });
  const child = await spawnDetached(process.execPath, [packagePath("dist", "host", "main.js"), String(idleMs)], {
    log: hostPath("host.log"),
    cwd: "/",
    // The host outlives this command, and must pass none of its variables to another run.
    env: { STEPFLOW_HOME: stepflowHome(), [HOST_VARIABLE]: "1" },
  });
  await waitUntil(() => hasExited(child) || runningHost() !== undefined);
}

/** A new host has no environment with which to send the notifications that a crash has left. */
async function handOverOutbox({ host }: HostConnection): Promise<void> {
  if (!new Outbox(process.env).exists()) return;
  const handedOver = host.sendNotifications(currentEnvironment("/"));
  await withTimeout(handedOver, ANSWER_TIMEOUT_MS).catch(() => undefined);
}

/**
 * Replaces a host that cannot be opened. Its workers go on, and register with the new one. The caller holds the host's
 * lock, and may name a host that it has already found `unusable`.
 */
async function openOrReplace(options: ConnectOptions, unusable?: HostRecord): Promise<HostConnection> {
  for (let launches = 0; ; launches++) {
    const found = runningHost();
    const connection = found && found.pid !== unusable?.pid && (await open(found, options));
    if (connection && launches > 0) await handOverOutbox(connection);
    if (connection) return connection;
    if (launches === TRIES)
      throw new UsageError(`stepflow's host process does not start. ${hostPath("host.log")} may say why.`);
    if (found) await endProcess(found);
    await launch();
  }
}

export async function connectToHost(options: ConnectOptions): Promise<HostConnection> {
  const found = runningHost();
  return (found && (await open(found, options))) ?? hostLock().hold(() => openOrReplace(options, found));
}

/** Makes a request of the host, and makes it again if the host dies before it answers. */
export async function askHost<T>(
  request: (host: Remote<HostApi>) => Promise<T>,
  options: ConnectOptions = {},
): Promise<T> {
  const ask = async ({ host, socket }: HostConnection, isLastTry = false): Promise<{ answer: T } | undefined> => {
    try {
      return { answer: await request(host) };
    } catch (error) {
      if (!host.$closed || isLastTry) throw new UsageError(messageOf(error));
      return undefined;
    } finally {
      socket.destroy();
    }
  };
  let result = await ask(await connectToHost(options));
  // A retry holds the lock throughout, so that a command of another installation cannot replace the host again.
  for (let tries = 2; !result; tries++)
    result = await hostLock().hold(async () => ask(await openOrReplace(options), tries === TRIES));
  return result.answer;
}

export async function endHost(): Promise<void> {
  const host = runningHost();
  if (host) await endProcess(host);
}

/** For starting the embedded server, which the host must know of in order to stop it. */
export function serverHooks(notify: Notify = () => undefined): ServerHooks {
  return { notify, onLaunch: (server) => askHost((host) => host.monitorServer(server), { isAnyInstallation: true }) };
}
