import type { Client } from "@temporalio/client";
import { defaultPayloadConverter, type PayloadCodec } from "@temporalio/common";
import { describeExecution } from "../../engine/executions.js";
import { isSigned } from "../../protocol/runs/signing.js";
import type { TaskHeartbeat } from "../../protocol/work/tasks.js";

export async function readHeartbeats(client: Client, codec: PayloadCodec, runId: string): Promise<TaskHeartbeat[]> {
  const pending = (await describeExecution(client, runId))?.raw.pendingActivities ?? [];
  const heartbeats = pending.map(async ({ activityId, heartbeatDetails }) => {
    const { namespace } = client.options;
    const context = {
      type: "activity",
      namespace,
      workflowId: runId,
      activityId: activityId ?? "",
      isLocal: false,
    } as const;
    const payloads = await codec.decode(heartbeatDetails?.payloads ?? [], context);
    return payloads.map((payload) => defaultPayloadConverter.fromPayload<TaskHeartbeat>(payload)).filter(isSigned);
  });
  return (await Promise.all(heartbeats)).flat();
}
