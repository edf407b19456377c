import { DefaultLogger, makeTelemetryFilterString, Runtime, type WorkerOptions } from "@temporalio/worker";
import { loadBundle } from "./bundle.js";
import { log } from "./log.js";

/** Sets up Temporal's SDK for this thread, with its messages in our log. */
export function installRuntime(): void {
  Runtime.install({
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: "WARN" }), forward: {} } },
    logger: new DefaultLogger("WARN", ({ message, meta: { taskToken: _token, ...meta } = {} }) => log(message, meta)),
  });
}

/** The options that a run's `Worker` and a fleet member's have in common. */
export function workerOptions(): Partial<WorkerOptions> {
  return {
    workflowBundle: loadBundle(),
    // The workflows change globals of their sandbox, which a shared context would freeze.
    reuseV8Context: false,
    workflowThreadPoolSize: 1,
    // A cancellation reaches an activity only with a heartbeat.
    maxHeartbeatThrottleInterval: "500ms",
    // The run's own limits decide how many tasks work at once.
    maxConcurrentActivityTaskExecutions: 2000,
  };
}
