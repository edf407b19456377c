import { readJson, writeJson } from "../../project/system/files.js";
import { Lock } from "../../project/system/lock.js";
import { endProcess } from "../../project/system/processes.js";
import { ownHostPath } from "../record.js";

/** What the dashboard keeps, so that a page that is open goes on working when its process is replaced. */
export interface DashboardRecord {
  port: number;
  /** Only digests are stored, since agents' commands can read this file. Oldest first. */
  tokenDigests: string[];
  /** False once it has exited because no page was open. Until then, each new host starts it. */
  isInUse: boolean;
  /** The few variables, none of them secret, that commands such as `stop` need. */
  variables: NodeJS.ProcessEnv;
}

export function readDashboardRecord(): DashboardRecord | undefined {
  return readJson(ownHostPath("dashboard"));
}

export function writeDashboardRecord(record: DashboardRecord): Promise<void> {
  return writeJson(ownHostPath("dashboard"), record);
}

/** Held by the dashboard's process for as long as it lives. */
export function dashboardLock(): Lock {
  return new Lock(ownHostPath("dashboard-lock"));
}

export async function endDashboard(): Promise<void> {
  const holder = dashboardLock().holder();
  if (holder) await endProcess(holder);
}
