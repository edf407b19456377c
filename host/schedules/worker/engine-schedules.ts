import { Context } from "@temporalio/activity";
import type { Client } from "@temporalio/client";
import { NativeConnection, Worker } from "@temporalio/worker";
import { SigningCodec } from "../../../engine/codec.js";
import { connectionOptions } from "../../../engine/connection.js";
import { runningServer } from "../../../engine/embedded/state.js";
import { ensureEngine } from "../../../engine/engine.js";
import { causesOf } from "../../../engine/executions.js";
import { withClient } from "../../../engine/requests.js";
import { installRuntime, workerOptions } from "../../../engine/runtime.js";
import {
  deleteSchedule,
  isInPlace,
  listScheduleNames,
  parseWorkflowId,
  putSchedule,
  scheduleQueue,
  temporalId,
  temporalSchedule,
} from "../../../engine/schedules.js";
import { type EngineSettings, loadEngineSettings } from "../../../engine/settings.js";
import { loadSigningKey } from "../../../engine/signing-key.js";
import { stepflowHome } from "../../../project/paths.js";
import { type StoredSchedule, storedSchedules } from "../../../project/schedules/store.js";
import type { ScheduleActivities } from "../../../protocol/schedules/schedule.js";
import { serverHooks } from "../../client.js";
import type { SyncResult } from "../api.js";
import { exitNow } from "./exit.js";
import type { Firings } from "./firings.js";

const HEARTBEAT_EVERY_MS = 1000;
/** How often the engine is asked whether it still has the schedules. */
const VERIFY_EVERY_MS = 15_000;
/** Temporal fires within a second or so. If it has not after this long, the machine has slept or the engine is at fault. */
const LATE_MS = 10_000;

installRuntime();

/** Changes when the settings name another engine, and when the embedded server dies. */
function engineIdentity({ address, namespace }: EngineSettings): string {
  return JSON.stringify([namespace, address ?? runningServer()?.pid]);
}

function activitiesOf(firings: Firings): ScheduleActivities {
  return {
    async fireIfDue() {
      const context = Context.current();
      const { name, scheduledAt } = parseWorkflowId(context.info.workflowExecution?.workflowId ?? "");
      const heartbeats = setInterval(() => context.heartbeat(), HEARTBEAT_EVERY_MS);
      try {
        // A cluster's clock may be a little ahead of this machine's.
        const earlyMs = scheduledAt - Date.now();
        if (earlyMs > 0) await context.sleep(Math.min(earlyMs + 1, LATE_MS));
        await firings.fireIfDue(name);
      } finally {
        clearInterval(heartbeats);
      }
    },
  };
}

interface Engine {
  settings: EngineSettings;
  address: string;
  queue: string;
  identity: string;
}

/** The Temporal schedules of one engine, and the `Worker` that carries out their firings. */
export class EngineSchedules {
  private readonly engine: Engine;
  private readonly firings: Firings;
  /** By name, each schedule as it was last put into the engine. */
  private readonly put = new Map<string, string>();
  private verifiedAt = 0;

  private constructor(engine: Engine, firings: Firings) {
    this.engine = engine;
    this.firings = firings;
  }

  static async open(firings: Firings): Promise<EngineSchedules> {
    const { settings } = loadEngineSettings();
    const address = await ensureEngine(settings, serverHooks());
    const engine = { settings, address, queue: await scheduleQueue(), identity: engineIdentity(settings) };
    const schedules = new EngineSchedules(engine, firings);
    // Some may have been removed while no worker ran.
    const names = await schedules.ask((client) => listScheduleNames(client, engine.queue));
    for (const name of names) schedules.put.set(name, "");
    const worker = await Worker.create({
      ...workerOptions(),
      connection: await NativeConnection.connect(await connectionOptions(settings, address)),
      namespace: settings.namespace,
      taskQueue: engine.queue,
      activities: activitiesOf(firings),
      // Firings have no payloads. This makes the bundle's other workflows refuse a stranger's.
      dataConverter: { payloadCodecs: [new SigningCodec(await loadSigningKey(), () => stepflowHome("payloads"))] },
      maxCachedWorkflows: 0,
    });
    // The host starts another worker.
    worker.run().catch((error: unknown) => {
      console.error(error);
      exitNow();
    });
    return schedules;
  }

  async sync(ids: string[]): Promise<SyncResult> {
    if (engineIdentity(loadEngineSettings().settings) !== this.engine.identity) return { kind: "engine-changed" };
    const { stored, problems: damaged } = storedSchedules();
    const served = stored.filter(({ schedule }) => ids.includes(schedule.id));
    const isRemoved = (name: string): boolean => !damaged.length && !stored.some(({ folder }) => folder.name === name);
    const removed = [...this.put.keys()].filter(isRemoved);
    const isVerifying = performance.now() - this.verifiedAt > VERIFY_EVERY_MS;
    const checked = served.filter((one) => isVerifying || this.isOutOfStep(one));
    const problems: Record<string, string> = {};
    if (removed.length + checked.length === 0) return { kind: "synced", problems };
    await this.ask((client) =>
      Promise.all([
        ...removed.map((name) =>
          deleteSchedule(client, temporalId(this.engine.queue, name)).then(() => this.put.delete(name), console.error),
        ),
        ...checked.map((one) =>
          this.restore(client, one).catch((error: unknown) => {
            this.put.set(one.folder.name, "");
            problems[one.schedule.id] = this.describeFailure(error);
          }),
        ),
      ]),
    );
    if (isVerifying) this.verifiedAt = performance.now();
    return { kind: "synced", problems };
  }

  private isOutOfStep({ schedule, nextAt }: StoredSchedule): boolean {
    const isLate = !schedule.isPaused && Date.now() - nextAt > LATE_MS && !this.firings.isFiring(schedule.name);
    return isLate || this.put.get(schedule.name) !== JSON.stringify(temporalSchedule(this.engine.queue, schedule));
  }

  /** Puts the schedule into the engine unless it is in order there, and then catches up if it is due. */
  private async restore(client: Client, stored: StoredSchedule): Promise<void> {
    const { name } = stored.schedule;
    const options = temporalSchedule(this.engine.queue, stored.schedule);
    if (!this.isOutOfStep(stored) && (await isInPlace(client, options))) return;
    await putSchedule(client, options);
    this.put.set(name, JSON.stringify(options));
    void this.firings.fireIfDue(name);
  }

  private ask<T>(use: (client: Client) => Promise<T>): Promise<T> {
    return withClient(this.engine, use).catch((error: unknown) => {
      throw new Error(this.describeFailure(error));
    });
  }

  private describeFailure(error: unknown): string {
    return `The engine at ${this.engine.address} cannot be asked to fire it: ${causesOf(error)}`;
  }
}
