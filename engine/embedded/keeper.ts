// The process that lives beside the embedded server: it sets the retention, and stops the server once it is idle.
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { endProcess, isAlive } from "../../project/system/processes.js";
import { loadEngineSettings } from "../settings.js";
import { listWorkers } from "../workers.js";
import { endServer, engineLock, runningServer, type Server } from "./state.js";

const LOOK_EVERY_MS = 500;

const [program = "temporal"] = process.argv.slice(2);
const { namespace, embedded } = loadEngineSettings().settings;

async function setRetention({ address }: Server): Promise<void> {
  const update = ["operator", "namespace", "update", "--address", address, "--namespace", namespace];
  await promisify(execFile)(program, [...update, "--retention", `${embedded.retention_days * 24}h`]);
}

async function keep(server: Server): Promise<void> {
  let busyAt = performance.now();
  for (; isAlive(server); await sleep(LOOK_EVERY_MS)) {
    if (runningServer()?.pid !== server.pid) {
      // It is being stopped, or its folder was removed and nothing else could find it again.
      await endProcess(server, 5000);
    } else if (listWorkers().length > 0) {
      busyAt = performance.now();
    } else if (performance.now() - busyAt > embedded.idle_minutes * 60_000) {
      await engineLock().hold(async () => {
        if (listWorkers().length === 0 && isAlive(server)) await endServer();
      });
    }
  }
}

const server = runningServer();
if (server) await Promise.all([keep(server), setRetention(server).catch(console.error)]);
