import type { PayloadCodec } from "@temporalio/common";
import { Worker, type WorkerOptions } from "@temporalio/worker";
import { buildId, enableInterpreter, loadBundle } from "../../engine/bundle.js";
import { log } from "../../engine/logging.js";
import {
  LOCAL_ACTIVITIES,
  type LocalActivities,
  type RecordBatch,
  TASK_ACTIVITIES,
} from "../../protocol/runs/activities.js";
import { admitOnly } from "./admission.js";
import type { EngineConnection } from "./engine-connection.js";
import { recordSink } from "./record-sink.js";

const TUNING = {
  // A worker serves one workflow, so there is nothing to share, and no need to freeze the sandbox for sharing.
  reuseV8Context: false,
  workflowThreadPoolSize: 1,
  // A cancellation reaches an activity only with a heartbeat.
  maxHeartbeatThrottleInterval: "500ms",
  // How long a workflow task waits for a worker that has died before another gets it.
  stickyQueueScheduleToStartTimeout: "1s",
  // Activities start from the workflow task's own response, without a round trip through the queue.
  maxEagerActivityReservationsPerWorkflowTask: 128,
  maxConcurrentActivityTaskExecutions: 512,
  // A fault in the workflow's code fails the run, where Temporal would retry it for ever.
  workflowFailureErrorTypes: { "*": ["Error", "NondeterminismError"] },
} satisfies Partial<WorkerOptions>;

/** All that a {@link RunWorker} needs of its run. */
export interface RunBinding {
  runId: string;
  codec: PayloadCodec;
  activities: LocalActivities & Record<keyof typeof TASK_ACTIVITIES, unknown>;
  record(batch: RecordBatch): Promise<void>;
}

/**
 * Temporal's `Worker` for one run, on a task queue of its own. It is slow to create, so a spare does that before it has a
 * run, and everything of the run is looked up only once {@link run} is called.
 */
export class RunWorker {
  private worker!: Worker;
  private binding!: RunBinding;

  static async create(engine: EngineConnection, namespace: string, taskQueue: string): Promise<RunWorker> {
    const self = new RunWorker();
    const call = (name: string, args: unknown[]): unknown =>
      (Reflect.get(self.binding.activities, name) as (...given: unknown[]) => unknown)(...args);
    const names = Object.keys({ ...LOCAL_ACTIVITIES, ...TASK_ACTIVITIES });
    const codec: PayloadCodec = {
      encode: (payloads, context) => self.binding.codec.encode(payloads, context),
      decode: (payloads, context) => self.binding.codec.decode(payloads, context),
    };
    self.worker = await Worker.create({
      ...TUNING,
      connection: engine.native,
      namespace,
      taskQueue,
      buildId: buildId(),
      workflowBundle: loadBundle(),
      activities: Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => call(name, args)])),
      dataConverter: { payloadCodecs: [codec] },
      interceptors: { activity: [admitOnly(() => self.binding.runId)] },
      sinks: recordSink(
        (batch) => self.binding.record(batch),
        (error) => log.error({ err: error }, "The records cannot be written, so the run waits"),
      ),
    });
    // Only now that the workflow's thread has loaded: after a change of flags, V8 compiles Node's own modules anew.
    enableInterpreter();
    return self;
  }

  get taskQueue(): string {
    return this.worker.options.taskQueue;
  }

  /** Polls for the run's tasks until the process exits. */
  run(binding: RunBinding): Promise<void> {
    this.binding = binding;
    return this.worker.run();
  }

  /** To be called when the engine's connection may have been replaced. */
  follow({ native }: EngineConnection): void {
    if (this.worker.connection !== native) this.worker.connection = native;
  }

  /** Frees the thread of a worker that turns out to be on the wrong task queue. */
  async discard(): Promise<void> {
    await this.worker.runUntil(Promise.resolve()).catch(() => undefined);
  }
}
