import { once } from "node:events";
import { NativeConnection, Worker } from "@temporalio/worker";
import { queueForFleet } from "../control/fleet.js";
import { sendQueued } from "../control/notify.js";
import { SigningCodec } from "../engine/codec.js";
import { connectionOptions } from "../engine/connection.js";
import { logTo } from "../engine/log.js";
import { installRuntime, workerOptions } from "../engine/runtime.js";
import type { EngineSettings } from "../engine/settings.js";
import { loadSigningKey } from "../engine/signing-key.js";
import { stepflowHome } from "../project/paths.js";
import { readCatalog } from "../project/records/catalog.js";
import { withTimeout } from "../project/system/wait.js";
import { FleetMember, type Membership } from "./member.js";

const SHUTDOWN_TIMEOUT_MS = 3000;

/** A run of an earlier release, or one that the engine has forgotten, is on no queue until someone puts it there. */
async function queueWaitingRuns(member: FleetMember, root: string): Promise<void> {
  for (const { folder, manifest } of readCatalog(root).runs) {
    if (!manifest.ended && !manifest.paused && !folder.lock.holder() && member.canServe(folder))
      await queueForFleet(folder);
  }
}

/** What `stepflow worker` does: it polls the fleet's task queue until `signal` is aborted. */
export async function serveFleet(
  options: Membership & { settings: EngineSettings; address: string },
  signal: AbortSignal,
): Promise<void> {
  const { root, fleet, settings, address, notify } = options;
  const member = new FleetMember(options);
  const codec = new SigningCodec(await loadSigningKey(), (id) => member.folderOf(id).file("payloads"));
  logTo(stepflowHome("fleet.log"));
  installRuntime();
  const worker = await Worker.create({
    ...workerOptions(),
    connection: await NativeConnection.connect(await connectionOptions(settings, address)),
    namespace: settings.namespace,
    taskQueue: fleet.queue,
    activities: member.activities(),
    dataConverter: { payloadCodecs: [codec] },
    // Each open poll of a member that has fallen silent swallows a task, until that task's heartbeat times out.
    maxConcurrentActivityTaskPolls: 2,
    // The machine that runs an `assignWorker` workflow may be gone by its next task.
    maxCachedWorkflows: 0,
    // The member itself decides how long its tasks get to finish.
    shutdownGraceTime: "1h",
  });
  const polling = worker.run();
  notify({ kind: "info", text: `Serving the runs of ${root} on the queue ${fleet.queue} at ${address}.` });
  await Promise.all([queueWaitingRuns(member, root), sendQueued(root)]);
  await Promise.race([polling, signal.aborted || once(signal, "abort")]);
  worker.shutdown();
  await member.leave();
  await withTimeout(polling, SHUTDOWN_TIMEOUT_MS);
}
