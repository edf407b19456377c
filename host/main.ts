// The host: one resident process for each user. It starts and revives workers, and stops the embedded server when idle.

import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { listWorkers } from "../engine/workers.js";
import { PRIVATE_FILE, writeJson } from "../project/system/files.js";
import { identifySelf } from "../project/system/processes.js";
import type { HostApi, WorkerApi } from "./api.js";
import type { DashboardApi } from "./dashboard/api.js";
import { DashboardSupervisor } from "./dashboard/supervisor.js";
import { Notifier } from "./notifications/notifier.js";
import { type HostRecord, ownHostPath, runningHost, thisInstallation } from "./record.js";
import { connectRpc } from "./rpc.js";
import { Scheduler } from "./schedules/scheduler.js";
import { ServerMonitor } from "./server-monitor.js";
import type { HostService } from "./service.js";
import { type WorkerLink, Workers } from "./workers.js";

const CHECK_EVERY_MS = 500;
/** The system's limit is 104 bytes on macOS, and 108 on Linux. */
const MAX_SOCKET_PATH_BYTES = 100;

const idleMs = Number(process.argv[2]);
const workers = new Workers();
const servers = new ServerMonitor();
const notifier = new Notifier((folder) => workers.serves(folder));
workers.onExit = ({ environment }) => void notifier.wake(environment);
const scheduler = new Scheduler(notifier);
const dashboard = new DashboardSupervisor();
const services: HostService[] = [dashboard, scheduler, notifier];
let connections = 0;
let busyAt = performance.now();

function serve(socket: Socket): void {
  const api: HostApi = {
    ...scheduler.api,
    ...notifier.api,
    ping: () => undefined,
    prepare: (environment) => workers.prepare(environment),
    start: (folder, environment) => workers.start(folder, environment),
    revive: (folder, environment) => workers.revive(folder, environment),
    deliver: (folder, message) => workers.deliver(folder, message),
    monitorServer: (launch) => servers.add(launch),
    register: (worker, assignment) => void workers.supervise(link, worker, assignment),
    openDashboard: (environment) => dashboard.open(environment),
    registerDashboard: (installation, environment) =>
      dashboard.register({ socket, api: remote }, installation, environment),
    leaving() {
      link.isLeaving = true;
    },
  };
  const remote = connectRpc<WorkerApi & DashboardApi>(socket, api);
  const link: WorkerLink = { socket, api: remote };
  connections++;
  socket.on("close", () => {
    connections--;
    busyAt = performance.now();
  });
}

/** Environments pass through the socket, so it is in a folder that only this user can enter. */
async function listen(): Promise<string> {
  const usual = ownHostPath("sock");
  const isTooLong = Buffer.byteLength(usual) > MAX_SOCKET_PATH_BYTES;
  const path = isTooLong ? join(mkdtempSync("/tmp/stepflow-"), "host.sock") : usual;
  if (isTooLong) process.on("exit", () => rmSync(dirname(path), { recursive: true, force: true }));
  rmSync(path, { force: true });
  await once(createServer(serve).listen(path), "listening");
  chmodSync(path, PRIVATE_FILE);
  return path;
}

function isIdle(): boolean {
  if (connections + workers.count > 0 || [servers, ...services].some(({ isBusy }) => isBusy))
    busyAt = performance.now();
  // A worker of a fleet or of an earlier release has no connection to the host, but may use the server.
  else if (performance.now() - busyAt > idleMs && listWorkers().length > 0) busyAt = performance.now();
  return performance.now() - busyAt > Math.max(idleMs, CHECK_EVERY_MS);
}

async function check(): Promise<void> {
  await servers.check();
  // Its folder was removed, so no command can find this host. Its workers start the next one.
  if (runningHost()?.pid !== process.pid) process.exit();
  for (const service of services) service.check();
  if (!isIdle()) return;
  await servers.stopIfUnused();
  if (isIdle()) process.exit();
}

// The log may be on a full disk.
process.stderr.on("error", () => undefined);
process.on("SIGTERM", () => process.exit());
const record: HostRecord = { ...identifySelf(), socket: await listen(), installation: thisInstallation() };
await writeJson(ownHostPath("json"), record);
// Each run that this process supervises would lose its revival with it.
process.on("uncaughtException", console.error);
for (; ; await sleep(CHECK_EVERY_MS)) await check().catch(console.error);
