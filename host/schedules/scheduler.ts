import pLimit from "p-limit";
import { recordDelay } from "../../project/schedules/firings.js";
import { lostEnvironment, type ServiceRecord, writeServiceRecord } from "../../project/schedules/service-record.js";
import { type StoredSchedule, storedSchedules } from "../../project/schedules/store.js";
import { identifySelf } from "../../project/system/processes.js";
import type { RunEnvironment } from "../environment.js";
import type { Notifier } from "../notifications/notifier.js";
import type { HostService } from "../service.js";
import { Announcer } from "./announcer.js";
import { ALL_SCHEDULES, environmentOf, type SchedulesApi, type Supplies } from "./api.js";
import { ScheduleWorkerLink } from "./worker-link.js";

const SYNC_EVERY_MS = 2000;
/** A schedule that nothing fires for less than this, as while one host takes over from another, is not told of. */
const DELAY_GRACE_MS = 5000;

/** The same for two environments that reach the same engine in the same way. */
function engineKey({ variables }: RunEnvironment): string {
  const names = Object.keys(variables).filter((name) => name.startsWith("TEMPORAL_"));
  return JSON.stringify(names.sort().map((name) => [name, variables[name]]));
}

/**
 * Holds the schedules' environments, and keeps a schedule worker running for each engine that they use. The workers have
 * a copy, so an environment is lost only if the host and all of them die together.
 */
export class Scheduler implements HostService {
  readonly api: SchedulesApi = {
    syncSchedules: (supplies) => this.supply(supplies),
    handOverSchedules: (supplies) => void this.supply(supplies).catch(console.error),
  };
  /** True until the first sync has found that there is no schedule. */
  isBusy = true;
  private readonly announcer: Announcer;
  private readonly supplies: Supplies = {};
  /** By {@link engineKey}. */
  private readonly links = new Map<string, ScheduleWorkerLink>();
  /** By id, the link that serves each schedule that has an environment. */
  private served = new Map<string, ScheduleWorkerLink>();
  /** By id, since when nothing has fired a schedule. */
  private readonly blockedSince = new Map<string, number>();
  private readonly syncs = pLimit(1);
  private readonly writes = pLimit(1);
  private syncedAt = Number.NEGATIVE_INFINITY;
  private written: string | undefined;

  constructor(notifier: Pick<Notifier, "announce">) {
    this.announcer = new Announcer(notifier);
  }

  check(): void {
    const isSyncing = this.syncs.activeCount + this.syncs.pendingCount > 0;
    // With no schedule there is nothing to watch, since one that is added comes with a call.
    if (this.isBusy && !isSyncing && performance.now() - this.syncedAt > SYNC_EVERY_MS)
      this.syncs(() => this.sync()).catch(console.error);
  }

  private supply(supplies: Supplies): Promise<void> {
    for (const [id, supply] of Object.entries(supplies))
      if (supply.at >= (this.supplies[id]?.at ?? 0)) this.supplies[id] = supply;
    return this.syncs(() => {
      for (const link of this.links.values()) link.resetBackoff();
      return this.sync();
    });
  }

  private async sync(): Promise<void> {
    this.syncedAt = performance.now();
    const { stored, problems } = storedSchedules();
    this.isBusy = stored.length + problems.length > 0;
    const ids = stored.map(({ schedule }) => schedule.id);
    // A file that cannot be read now may be readable again later.
    if (problems.length === 0)
      for (const id of Object.keys(this.supplies))
        if (id !== ALL_SCHEDULES && !ids.includes(id)) Reflect.deleteProperty(this.supplies, id);

    const groups = new Map<ScheduleWorkerLink, { ids: string[]; environment: RunEnvironment }>();
    this.served = new Map();
    for (const id of ids) {
      const environment = environmentOf(this.supplies, id);
      if (!environment) continue;
      const link = this.linkFor(environment);
      this.served.set(id, link);
      groups.set(link, { ids: [...(groups.get(link)?.ids ?? []), id], environment });
    }
    await Promise.all(
      [...this.links].map(async ([key, link]) => {
        const group = groups.get(link);
        if (group) return link.sync(group.ids, this.supplies, group.environment);
        await link.retire();
        this.links.delete(key);
      }),
    );
    await this.writeRecord();
    for (const one of stored) {
      await this.noteDelay(one);
      await this.announcer.announce(one, environmentOf(this.supplies, one.schedule.id));
    }
  }

  private linkFor(environment: RunEnvironment): ScheduleWorkerLink {
    const key = engineKey(environment);
    const link = this.links.get(key) ?? new ScheduleWorkerLink(() => this.writeRecord());
    this.links.set(key, link);
    return link;
  }

  private writeRecord(): Promise<void> {
    return this.writes(async () => {
      // Until this host has been given an environment, the record is that of the workers of the host before it.
      if (this.written === undefined && this.served.size === 0) return;
      const record: ServiceRecord = {
        host: identifySelf(),
        workers: [...this.links.values()].flatMap(({ identity }) => identity ?? []),
        schedules: {},
      };
      for (const [id, link] of this.served)
        record.schedules[id] = { worker: link.identity, problem: link.problemOf(id) };
      const text = JSON.stringify(record);
      if (text !== this.written) await writeServiceRecord(record);
      this.written = text;
    });
  }

  private async noteDelay({ folder, schedule: { id, name, isPaused }, nextAt }: StoredSchedule): Promise<void> {
    const link = this.served.get(id);
    const cause = link ? link.problemOf(id) : lostEnvironment(name);
    if (cause === undefined || isPaused) return void this.blockedSince.delete(id);
    const since = this.blockedSince.get(id) ?? performance.now();
    this.blockedSince.set(id, since);
    if (nextAt <= Date.now() && performance.now() - since > DELAY_GRACE_MS) await recordDelay(folder, cause);
  }
}
