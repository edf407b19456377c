import type { RunEnvironment } from "../environment.js";

/** An environment that was given for schedules, and when. */
interface Supply {
  environment: RunEnvironment;
  at: number;
}

/** By a schedule's id, or {@link ALL_SCHEDULES}. */
export type Supplies = Record<string, Supply>;

export const ALL_SCHEDULES = "*";

/** The environment that was last given for the schedule, or else for all. */
export function environmentOf(supplies: Supplies, id: string): RunEnvironment | undefined {
  return (supplies[id] ?? supplies[ALL_SCHEDULES])?.environment;
}

/** What commands, and a schedule worker that has lost its host, ask of the host. */
export interface SchedulesApi {
  /** Keeps those of the environments that are newer than its own. Returns once it has acted on the schedules' files. */
  syncSchedules(supplies: Supplies): Promise<void>;
  /** The same for a worker of the host before. It returns at once, so that the worker can exit. */
  handOverSchedules(supplies: Supplies): void;
}

export type SyncResult =
  /** `problems` says, by id, why a schedule could not be put into the engine. */
  | { kind: "synced"; problems: Record<string, string> }
  /** The server has died, or the settings name another engine. A new worker must take over. */
  | { kind: "engine-changed" };

/** What the host asks of a schedule worker. */
export interface ScheduleWorkerApi {
  /** Gives it a copy of all environments, for the next host. It answers at once, which shows that it is not frozen. */
  keep(supplies: Supplies): void;
  /** Makes the engine fire the schedules with these ids, and starts the embedded server if necessary. */
  sync(ids: string[]): Promise<SyncResult>;
}
