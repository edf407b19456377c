// The calls that commands, the host and workers make of each other.

import type { AttemptApi, HeartbeatApi } from "../engine/attempt-relay.js";
import type { ServerLaunch } from "../engine/embedded/state.js";
import type { ProcessIdentity } from "../project/system/processes.js";
import type { ControlMessage, ControlResult } from "../protocol/runs/control.js";
import type { DashboardHostApi } from "./dashboard/api.js";
import type { RunEnvironment } from "./environment.js";
import type { NotificationsApi } from "./notifications/api.js";
import type { SchedulesApi } from "./schedules/api.js";

/**
 * A `local` worker does all the work of one run or session. In a fleet, one `workflow` worker runs the script and writes
 * the records, and an `activity` worker on each machine carries out tasks.
 */
export type WorkerKind = "local" | "workflow" | "activity";

/** Tells a worker process what to serve. */
export interface Assignment {
  /** The folder of the run's or session's records. */
  folder: string;
  kind: WorkerKind;
  environment: RunEnvironment;
}

/** What a command, or a worker that has lost its host, asks of the host. */
export interface HostApi extends DashboardHostApi, SchedulesApi, NotificationsApi {
  /** Answers at once, to show that the host is not frozen. */
  ping(): void;
  /** Loads a spare worker that can serve a run with this environment. */
  prepare(environment: RunEnvironment): void;
  /** Starts the run's worker, unless it has one. */
  start(folder: string, environment: RunEnvironment): Promise<void>;
  /** Makes sure that an interrupted run gets a worker, or returns why it gets none. Only its own environment is used. */
  revive(folder: string, ownEnvironment: RunEnvironment | null): Promise<string | undefined>;
  /** Passes a stored control message to the run's worker. Returns nothing if there is none. */
  deliver(folder: string, message: ControlMessage): Promise<ControlResult | undefined>;
  /** Tells the host to stop this embedded server once no run needs it. */
  monitorServer(launch: ServerLaunch): void;
  /** The caller is a worker that an earlier host started. */
  register(worker: ProcessIdentity, assignment: Assignment): void;
  /** The caller is a worker that exits on purpose, so it must not be revived. */
  leaving(): void;
}

/** What a worker asks of the process that started it. */
export type ParentApi = Pick<HostApi, "leaving"> & HeartbeatApi;

/** Only an activity worker is given attempts. */
export interface WorkerApi extends AttemptApi {
  /** Returns once the worker holds the run's lock, or has found that it cannot have it. */
  assign(assignment: Assignment): Promise<void>;
  deliver(message: ControlMessage): Promise<ControlResult | undefined>;
}
