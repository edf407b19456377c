import { ApplicationFailure, Context } from "@temporalio/activity";
import type { PayloadCodec } from "@temporalio/common";
import { type NativeConnection, Worker, type WorkerOptions } from "@temporalio/worker";
import type { AttemptSender } from "../../engine/attempt-relay.js";
import { buildId } from "../../engine/bundle.js";
import { workerOptions } from "../../engine/runtime.js";
import { LOCAL_ACTIVITIES, TASK_ACTIVITIES } from "../../protocol/runs/activities.js";
import { isSigned } from "../../protocol/runs/signing.js";
import type { MainThreadApi } from "./api.js";
import { recordSink } from "./record-sink.js";

const TUNING = {
  // Runs the workflow in this thread, with no time limit. Otherwise the SDK interrupts any activation after 5 s, which a
  // script that asks for 20,000 agents at once can need. worker/temporal-thread.ts watches for a runaway instead.
  debugMode: true,
  // How long a workflow task waits for a worker that has died before another gets it.
  stickyQueueScheduleToStartTimeout: "1s",
  // Activities start from the workflow task's own response, without a round trip through the queue.
  maxEagerActivityReservationsPerWorkflowTask: 128,
  // A fault in the workflow's code fails the run, where Temporal would retry it for ever.
  workflowFailureErrorTypes: { "*": ["Error", "NondeterminismError"] },
} satisfies Partial<WorkerOptions>;

export interface WorkerContext {
  main: MainThreadApi;
  attempts: AttemptSender;
  /** A spare creates its `Worker` before it has a run, so these are looked up only when a task comes. */
  currentRun: () => { runId: string; codec: PayloadCodec };
}

/** Temporal's `Worker` for one run. It runs the workflow, and passes every activity on to the main thread. */
export function createWorker(
  options: { connection: NativeConnection; namespace: string; taskQueue: string },
  { main, attempts, currentRun }: WorkerContext,
): Promise<Worker> {
  const activity = (...args: unknown[]): Promise<unknown> => {
    const context = Context.current();
    const { workflowExecution, isLocal, activityType } = context.info;
    // Anyone who reaches the engine can put an activity on this queue.
    const isAuthentic =
      workflowExecution?.workflowId === currentRun().runId &&
      (isLocal || (Object.hasOwn(TASK_ACTIVITIES, activityType) && isSigned(args[0]))) &&
      args.every(isSigned);
    if (!isAuthentic) throw ApplicationFailure.nonRetryable("This activity is not signed with our key.", "Refused");
    return attempts.send(context, main, args);
  };
  const codec: PayloadCodec = {
    encode: (payloads, context) => currentRun().codec.encode(payloads, context),
    decode: (payloads, context) => currentRun().codec.decode(payloads, context),
  };
  const names = Object.keys({ ...LOCAL_ACTIVITIES, ...TASK_ACTIVITIES });
  return Worker.create({
    ...workerOptions(),
    ...TUNING,
    ...options,
    buildId: buildId(),
    activities: Object.fromEntries(names.map((name) => [name, activity])),
    dataConverter: { payloadCodecs: [codec] },
    sinks: recordSink((batch) => main.record(batch)),
  });
}
