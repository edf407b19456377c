// Reaches a fleet's runs, whose workers may be on other machines, through Temporal.
import type { Client } from "@temporalio/client";
import { sendControlUpdate } from "../engine/executions.js";
import { withClient } from "../engine/requests.js";
import { loadEngineSettings } from "../engine/settings.js";
import type { RunFolder } from "../project/records/run-folder.js";
import type { ControlMessage, ControlResult } from "../protocol/runs/control.js";
import { ASSIGN_WORKER_WORKFLOW } from "../protocol/runs/executions.js";

async function withCluster<T>(folder: RunFolder, use: (client: Client) => Promise<T>): Promise<T | undefined> {
  const { settings } = loadEngineSettings();
  return settings.address === null ? undefined : withClient({ settings, address: settings.address, folder }, use);
}

/** Puts the run on its fleet's task queue, from which one machine takes it. Doing so again changes nothing. */
export async function queueForFleet(folder: RunFolder): Promise<void> {
  const { runId, revision } = folder.manifest();
  await withCluster(folder, (client) =>
    client.workflow.start(ASSIGN_WORKER_WORKFLOW, {
      workflowId: `${runId}/assign-worker/${revision}`,
      workflowIdConflictPolicy: "USE_EXISTING",
      taskQueue: folder.fleet()?.queue ?? "",
      staticSummary: `Keeps a worker on ${runId}. It says nothing of that run's result.`,
    }),
  );
}

export async function deliverToFleet(folder: RunFolder, message: ControlMessage): Promise<ControlResult | undefined> {
  return (await withCluster(folder, (client) => sendControlUpdate(client, folder.runId, [message])))?.[0];
}
