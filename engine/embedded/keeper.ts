// The process that lives beside the embedded server: it sets the retention, and stops the server once it is idle.
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { endProcess, isAlive } from "../../project/system/processes.js";
import { listWorkers } from "../workers.js";
import { endServer, engineLock, type Keeping, recordedServer, START_TIMEOUT_MS } from "./state.js";

const LOOK_EVERY_MS = 500;

const { server, program, namespace, retentionDays, idleMs } = JSON.parse(process.argv[2] ?? "") as Keeping;
let busyAt = performance.now();
let retention: Promise<unknown> | undefined;

function setRetention(): Promise<unknown> {
  const update = ["operator", "namespace", "update", "--address", server.address, "--namespace", namespace];
  return promisify(execFile)(program, [...update, "--retention", `${retentionDays * 24}h`]).catch(console.error);
}

async function look(): Promise<void> {
  const recorded = recordedServer();
  const quietMs = performance.now() - busyAt;
  if (recorded?.pid !== server.pid || (!recorded.isReady && quietMs > START_TIMEOUT_MS)) {
    // Its folder was removed, or whoever was starting or stopping it has died. Nothing else would end it.
    return endProcess(server, 5000);
  }
  if (!recorded.isReady) return;
  if (!retention || listWorkers().length > 0) busyAt = performance.now();
  else if (quietMs > idleMs) {
    await engineLock().hold(async () => {
      if (listWorkers().length === 0 && isAlive(server)) await endServer();
    });
  }
  retention ??= setRetention();
}

// Its log may be on a full disk.
process.stderr.on("error", () => undefined);
for (; isAlive(server); await sleep(LOOK_EVERY_MS)) await look().catch(console.error);
