import { readFileSync, rmSync } from "node:fs";
import { hasExited, identify, releaseAfter, spawnDetached } from "../../project/system/processes.js";
import { waitUntil } from "../../project/system/wait.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import { SEARCH_ATTRIBUTES } from "../../protocol/runs/executions.js";
import { freePort, LOOPBACK } from "../ports.js";
import type { EngineSettings } from "../settings.js";
import { findProgram } from "./program.js";
import {
  endServer,
  engineLock,
  enginePath,
  recordServer,
  runningServer,
  type Server,
  type ServerLaunch,
  START_TIMEOUT_MS,
} from "./state.js";

/** Delays the server until it is recorded and the host knows of it, so no crash or full disk can orphan it. */
const AFTER_RELEASE = 'read -r _ && exec "$@" </dev/null';
/** Another program can take a port between our check and the server's bind. */
const LAUNCHES = 3;

export interface ServerHooks {
  notify: Notify;
  /** Must hand the server to the host, which stops it later. */
  onLaunch: (launch: ServerLaunch) => Promise<void>;
}

function serverArguments({ namespace, embedded }: EngineSettings, port: number, uiPort: number): string[] {
  const flags = {
    "log-level": "error",
    namespace,
    "db-filename": enginePath("temporal.db"),
    ip: LOOPBACK,
    port,
    "ui-port": uiPort,
  };
  return [
    "server",
    "start-dev",
    ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    ...Object.values(SEARCH_ATTRIBUTES).flatMap(({ name }) => ["--search-attribute", `${name}=Keyword`]),
    ...Object.entries(embedded.sqlite_pragmas).flatMap(([key, value]) => ["--sqlite-pragma", `${key}=${value}`]),
    ...Object.entries(embedded.dynamic_config).flatMap(([key, value]) => [
      "--dynamic-config-value",
      `${key}=${JSON.stringify(value)}`,
    ]),
  ];
}

async function launch(
  program: string,
  settings: EngineSettings,
  { onLaunch }: ServerHooks,
): Promise<Server | undefined> {
  await endServer();
  const port = await freePort(settings.embedded.port);
  const uiPort = await freePort(settings.embedded.ui_port === port ? 0 : settings.embedded.ui_port);
  const log = enginePath("server.log");
  rmSync(log, { force: true });
  // The server outlives this command, so it must not inherit the command's API keys.
  const place = {
    log,
    cwd: enginePath(),
    env: { PATH: process.env["PATH"], HOME: enginePath(), STEPFLOW_HOME: enginePath("..") },
  };
  const command = ["-c", AFTER_RELEASE, "sh", program, ...serverArguments(settings, port, uiPort)];
  const child = await spawnDetached("/bin/sh", command, { ...place, hasInputPipe: true });
  const identity = identify(child.pid ?? 0);
  if (!identity) return undefined;
  const server = { ...identity, address: `${LOOPBACK}:${port}`, uiUrl: `http://${LOOPBACK}:${uiPort}`, isReady: false };
  const { namespace, embedded } = settings;
  await releaseAfter(child, async () => {
    await recordServer(server);
    await onLaunch({ server, program, namespace, retentionDays: embedded.retention_days });
  });

  // An open port could be another program's. Only the banner shows that this server is up.
  const isUp = (): boolean => /\bUI:\s+http/.test(readFileSync(log, "utf8"));
  await waitUntil(() => hasExited(child) || isUp(), START_TIMEOUT_MS);
  if (hasExited(child) || !isUp()) return undefined;
  await recordServer({ ...server, isReady: true });
  return { ...server, isReady: true };
}

async function start(settings: EngineSettings, hooks: ServerHooks): Promise<Server> {
  const program = await findProgram(settings.embedded, hooks.notify);
  for (let launches = 0; launches < LAUNCHES; launches++) {
    const server = await launch(program, settings, hooks);
    if (server) return server;
  }
  await endServer();
  const said = readFileSync(enginePath("server.log"), "utf8").trim().slice(-600);
  throw new UsageError(
    `The engine (${program}) did not start${said && `:\n${said}`}\nCheck your temporal.yaml. If the engine's database ` +
      `is damaged, remove ${enginePath()}: runs are resumed from their own records, so nothing is lost.`,
  );
}

/** Returns the user's embedded server, starting it if necessary. Safe when several commands call it at once. */
export async function ensureServer(settings: EngineSettings, hooks: ServerHooks): Promise<Server> {
  return runningServer() ?? engineLock().hold(async () => runningServer() ?? start(settings, hooks));
}
