import { Client, Connection } from "@temporalio/client";
import { connectionOptions } from "./connection.js";
import type { EngineSettings } from "./settings.js";

const PATIENCE_MS = 3000;

/** Closes a run's execution from outside its worker. */
export async function terminateExecution(settings: EngineSettings, address: string, runId: string): Promise<void> {
  const connection = await Connection.connect({ ...connectionOptions(settings, address), connectTimeout: PATIENCE_MS });
  try {
    const handle = new Client({ connection, namespace: settings.namespace }).workflow.getHandle(runId);
    await connection.withDeadline(Date.now() + PATIENCE_MS, () => handle.terminate("Stopped by the user"));
  } finally {
    await connection.close();
  }
}
