// The thread of a worker in which Temporal's SDK and the workflow run.
import { isDeepStrictEqual } from "node:util";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { Client } from "@temporalio/client";
import { NativeConnection, type Worker } from "@temporalio/worker";
import { AttemptSender } from "../../engine/attempt-relay.js";
import { codecFor, type SigningCodec } from "../../engine/codec.js";
import { newTaskQueue, sendControlUpdate, terminateExecution } from "../../engine/executions.js";
import { logTo } from "../../engine/log.js";
import { installRuntime } from "../../engine/runtime.js";
import { connectThread } from "../../host/rpc.js";
import { RunFolder } from "../../project/records/run-folder.js";
import { NO_VIEWER_SIGNAL } from "../../protocol/runs/executions.js";
import type { EngineTarget, MainThreadApi, TemporalThreadApi } from "./api.js";
import { createWorker } from "./create-worker.js";
import { ExecutionMonitor } from "./execution-monitor.js";
import { readHeartbeats } from "./heartbeats.js";

const REPORT_EVERY_MS = 100;

const attempts = new AttemptSender();
let engine: { target: EngineTarget; connection: NativeConnection } | undefined;
let worker: Worker | undefined;
let run!: { runId: string; codec: SigningCodec; client: Client; execution: ExecutionMonitor };

async function connect(target: EngineTarget): Promise<NativeConnection> {
  if (!engine || !isDeepStrictEqual(engine.target, target))
    engine = { target, connection: await NativeConnection.connect(target.connection) };
  return engine.connection;
}

async function workerOn(target: EngineTarget, taskQueue = newTaskQueue()): Promise<Worker> {
  const options = { connection: await connect(target), namespace: target.namespace, taskQueue };
  return createWorker(options, { main, attempts, currentRun: () => run });
}

async function clientOf(target: EngineTarget, codec: SigningCodec): Promise<Client> {
  const dataConverter = { payloadCodecs: [codec] };
  return new Client({ connection: await connect(target), namespace: target.namespace, dataConverter });
}

const api: TemporalThreadApi = {
  async preload(target) {
    worker = await workerOn(target);
  },
  async open({ target, plan, folder, signingKey, mayReplay }) {
    logTo(new RunFolder(folder).file("workerLog"));
    const codec = codecFor(signingKey, folder);
    const execution = new ExecutionMonitor(
      plan,
      () => run.client,
      mayReplay,
      () => main.checkLeases(),
    );
    run = { runId: plan.runId, codec, client: await clientOf(target, codec), execution };
    // An execution that is still open ties the run to its task queue, so a preloaded `Worker` is then of no use.
    const taskQueue = await execution.queueToTakeOver();
    if (!worker || worker.connection !== engine?.connection || taskQueue) worker = await workerOn(target, taskQueue);
    await execution.ensureExecution(worker.options.taskQueue, 0);
  },
  poll: async () => worker?.run(),
  check: (journalLength) => run.execution.ensureExecution(worker?.options.taskQueue ?? "", journalLength),
  async reconnect(target) {
    run.client = await clientOf(target, run.codec);
    if (worker) worker.connection = await connect(target);
    run.execution.hasCrashed = true;
  },
  deliver: (messages) => sendControlUpdate(run.client, run.runId, messages),
  signalNoViewer: () => run.client.workflow.getHandle(run.runId).signal(NO_VIEWER_SIGNAL, true),
  readHeartbeats: () => readHeartbeats(run.client, run.codec, run.runId),
  terminate: (reason) => terminateExecution(run.client, run.runId, reason),
  async waitUntilClosed() {
    await run.client.workflow
      .getHandle(run.runId)
      .result()
      .catch(() => undefined);
  },
  heartbeat: attempts.heartbeat,
};

const reportAlive = (): void => void Atomics.add(workerData as Int32Array, 0, 1);
setInterval(reportAlive, REPORT_EVERY_MS);
// The console is a workflow's only way to reach this thread in the middle of an activation.
console.debug = reportAlive;
installRuntime();
const main = connectThread<MainThreadApi>(parentPort as MessagePort, api);
