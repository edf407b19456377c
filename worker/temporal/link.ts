import { Client } from "@temporalio/client";
import { NativeConnection, Worker, type WorkerOptions } from "@temporalio/worker";
import { SigningCodec } from "../../engine/codec.js";
import { connectionOptions } from "../../engine/connection.js";
import { ensureServer } from "../../engine/embedded/server.js";
import { runningServer } from "../../engine/embedded/state.js";
import { ensureEngine } from "../../engine/engine.js";
import { type EngineSettings, loadEngineSettings } from "../../engine/settings.js";
import { loadSigningKey } from "../../engine/signing-key.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { admitOnly } from "./admission.js";

const TUNING = {
  // A worker serves one workflow, so there is nothing to share, and no need to freeze the sandbox for sharing.
  reuseV8Context: false,
  workflowThreadPoolSize: 1,
  // A cancellation reaches an activity only with a heartbeat.
  maxHeartbeatThrottleInterval: "500ms",
  // How long a task waits for a worker that has died before another gets it.
  stickyQueueScheduleToStartTimeout: "1s",
  // Activities start from the workflow task's own response, without a round trip through the queue.
  maxEagerActivityReservationsPerWorkflowTask: 128,
  maxConcurrentActivityTaskExecutions: 512,
  // A fault in the workflow's code fails the run, where Temporal would retry it for ever.
  workflowFailureErrorTypes: { "*": ["Error", "NondeterminismError"] },
} satisfies Partial<WorkerOptions>;

interface LinkOptions extends Partial<WorkerOptions> {
  /** If it throws, the attempt fails. */
  beforeActivity?: () => void;
}

/** A Temporal worker and client for one run, which follow the engine, even when it comes back on another port. */
export class Link {
  readonly worker: Worker;
  readonly settings: EngineSettings;
  private address: string;
  private serverPid = runningServer()?.pid;

  private constructor(settings: EngineSettings, address: string, worker: Worker) {
    this.settings = settings;
    this.address = address;
    this.worker = worker;
  }

  static async open(folder: RunFolder, { beforeActivity, ...options }: LinkOptions): Promise<Link> {
    const { settings } = loadEngineSettings();
    const codec = new SigningCodec(await loadSigningKey(), folder.file("payloads"));
    const address = await ensureEngine(settings, () => undefined);
    const connection = await NativeConnection.connect(connectionOptions(settings, address));
    const worker = await Worker.create({
      ...TUNING,
      ...options,
      connection,
      namespace: settings.namespace,
      taskQueue: `${folder.setup().fleet?.queue ?? "stepflow"}/${folder.runId}`,
      dataConverter: { payloadCodecs: [codec] },
      interceptors: { activity: [admitOnly(folder.runId, beforeActivity)] },
    });
    return new Link(settings, address, worker);
  }

  get client(): Client {
    const { namespace, dataConverter } = this.worker.options;
    return new Client({ connection: this.worker.connection, namespace, dataConverter });
  }

  /**
   * Starts the embedded server again if it has died, and says whether it is another than before. A cluster is someone
   * else's to revive, and the SDK waits for it.
   */
  async repair(): Promise<boolean> {
    if (this.settings.address !== null) return false;
    const { address, pid } = await ensureServer(this.settings, () => undefined);
    if (address !== this.address)
      this.worker.connection = await NativeConnection.connect(connectionOptions(this.settings, address));
    const isAnother = pid !== this.serverPid;
    this.address = address;
    this.serverPid = pid;
    return isAnother;
  }
}
