// The calls between a worker's main thread, which does the activities' work, and its thread for Temporal's SDK.

import type { AttemptApi, HeartbeatApi } from "../../engine/attempt-relay.js";
import type { ConnectionOptions } from "../../engine/connection.js";
import type { RecordBatch } from "../../protocol/runs/activities.js";
import type { ControlMessage, ControlResult } from "../../protocol/runs/control.js";
import type { ExecutionPlan } from "../../protocol/runs/executions.js";
import type { Ending } from "../../protocol/runs/run.js";
import type { TaskHeartbeat } from "../../protocol/work/tasks.js";

/** Which engine to talk to. */
export interface EngineTarget {
  namespace: string;
  connection: ConnectionOptions;
  /** The embedded server's process. Another at the same address has lost what this one had in memory. */
  serverPid?: number;
}

interface RunBinding {
  target: EngineTarget;
  plan: ExecutionPlan;
  folder: string;
  signingKey: string;
  /** After a crash, Temporal may replay the execution. Otherwise a new one starts from the journal. */
  mayReplay: boolean;
}

export interface TemporalThreadApi extends HeartbeatApi {
  /** Connects, and creates a `Worker` on a task queue of its own, before there is a run. */
  preload(target: EngineTarget): Promise<void>;
  /** Makes sure that the run has an execution. */
  open(binding: RunBinding): Promise<void>;
  /** Polls Temporal's task queue. It never resolves, and rejects if the `Worker` fails. */
  poll(): Promise<void>;
  /** To be called every second. Returns an ending if the workflow cannot record one itself. */
  check(journalLength: number): Promise<Ending | undefined>;
  /** Follows the embedded server after a restart. */
  reconnect(target: EngineTarget): Promise<void>;
  /** Sends control messages to the workflow as an Update. */
  deliver(messages: ControlMessage[]): Promise<ControlResult[]>;
  /** Tells a session that no chat is open. It completes if it has nothing to do. */
  signalNoViewer(): Promise<void>;
  /** The latest heartbeat of each of the run's activities, from whichever worker has it. */
  readHeartbeats(): Promise<TaskHeartbeat[]>;
  terminate(reason: string): Promise<void>;
  waitUntilClosed(): Promise<void>;
}

export interface MainThreadApi extends AttemptApi {
  /** Returns once the workflow's journal entries and events are on disk. */
  record(batch: RecordBatch): Promise<void>;
  /** Rejects if another worker has taken over the run. */
  checkLeases(): void;
}
