import { digest } from "../../protocol/digest.js";
import { stepflowHome } from "../paths.js";
import { readJson, writeJson } from "../system/files.js";
import { MACHINE } from "../system/machines.js";
import type { ProcessIdentity } from "../system/processes.js";

/** What the host does for schedules. It holds only for as long as the processes in it live. */
export interface ServiceRecord {
  host: ProcessIdentity;
  workers: ProcessIdentity[];
  /** By id, the schedules whose environment the host has. Each has the worker that fires it, or why none does. */
  schedules: Record<string, { worker: ProcessIdentity } | { problem: string }>;
}

/** Machines may share a home folder, so each has its own record. */
function recordPath(): string {
  return stepflowHome("host", `${digest(MACHINE, 8)}.schedules.json`);
}

export function readServiceRecord(): ServiceRecord | undefined {
  return readJson(recordPath());
}

export function writeServiceRecord(record: ServiceRecord): Promise<void> {
  return writeJson(recordPath(), record);
}
