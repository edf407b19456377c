// Keeps Temporal's schedules in line with the files that define them.
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { type Client, ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleOptions } from "@temporalio/client";
import { stepflowHome } from "../project/paths.js";
import { createDurably } from "../project/system/files.js";
import { FIRE_SCHEDULE_WORKFLOW, type Schedule } from "../protocol/schedules/schedule.js";
import { temporalSpec } from "../protocol/schedules/timing.js";

/** The task queue of this STEPFLOW_HOME's schedules, and the start of their ids. Other users may share the cluster. */
export async function scheduleQueue(): Promise<string> {
  const path = stepflowHome("schedules", "queue.txt");
  if (!existsSync(path)) await createDurably(path, `stepflow-schedules-${randomBytes(6).toString("hex")}\n`);
  return readFileSync(path, "utf8").trim();
}

export function temporalId(queue: string, name: string): string {
  return `${queue}.${name}`;
}

/** Reads the id of a workflow that a schedule has started, to which Temporal has added the time. */
export function parseWorkflowId(id: string): { name: string; scheduledAt: number } {
  const [, name = "", time = ""] = /\.(.+)-(\d{4}-\d\d-\d\dT[\d:]+Z)$/.exec(id) ?? [];
  return { name, scheduledAt: Date.parse(time) };
}

export function temporalSchedule(queue: string, { name, timing, isPaused }: Schedule): ScheduleOptions {
  const scheduleId = temporalId(queue, name);
  return {
    scheduleId,
    spec: temporalSpec(timing, Date.now()),
    action: {
      type: "startWorkflow",
      workflowType: FIRE_SCHEDULE_WORKFLOW,
      workflowId: scheduleId,
      taskQueue: queue,
      workflowExecutionTimeout: "10m",
    },
    // The workflow only starts the run, so this keeps no runs apart. It keeps missed times from piling up.
    policies: { overlap: "BUFFER_ONE" },
    state: { paused: isPaused, note: "Change it with `stepflow schedule`. Changes made here are undone." },
  };
}

/** Creates the schedule, or replaces it. */
export async function putSchedule(client: Client, options: ScheduleOptions): Promise<void> {
  try {
    await client.schedule.create(options);
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    await client.schedule.getHandle(options.scheduleId).update(() => ({ ...options, state: options.state ?? {} }));
  }
}

function ignoreMissing(error: unknown): undefined {
  if (!(error instanceof ScheduleNotFoundError)) throw error;
}

/** False if the engine has lost the schedule, or someone has paused or unpaused it there. */
export async function isInPlace(client: Client, { scheduleId, state }: ScheduleOptions): Promise<boolean> {
  const found = await client.schedule.getHandle(scheduleId).describe().catch(ignoreMissing);
  return found !== undefined && found.state.paused === state?.paused;
}

export async function deleteSchedule(client: Client, id: string): Promise<void> {
  await client.schedule.getHandle(id).delete().catch(ignoreMissing);
}

/** The names of the queue's schedules that the engine has. The newest may be missing. */
export async function listScheduleNames(client: Client, queue: string): Promise<string[]> {
  const prefix = temporalId(queue, "");
  const names: string[] = [];
  for await (const { scheduleId } of client.schedule.list())
    if (scheduleId.startsWith(prefix)) names.push(scheduleId.slice(prefix.length));
  return names;
}
