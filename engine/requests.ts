import { Client, Connection } from "@temporalio/client";
import type { RunFolder } from "../project/records/run-folder.js";
import { isLoopback } from "../project/system/http.js";
import { codecFor } from "./codec.js";
import { connectionOptions } from "./connection.js";
import type { EngineSettings } from "./settings.js";
import { loadSigningKey } from "./signing-key.js";

const TIMEOUT_MS = 8000;
const CONNECT_TIMEOUT_MS = 3000;

/** For a command that has one thing to ask of the engine. With a `folder`, payloads are signed for that run. */
export async function withClient<T>(
  { settings, address, folder }: { settings: EngineSettings; address: string; folder?: RunFolder },
  use: (client: Client) => Promise<T>,
): Promise<T> {
  const payloadCodecs = folder ? [codecFor(await loadSigningKey(), folder.path)] : [];
  const connection = await Connection.connect({
    ...(await connectionOptions(settings, address)),
    connectTimeout: CONNECT_TIMEOUT_MS,
    // gRPC would send even a request for this machine to the proxy in `http_proxy`.
    channelArgs: { "grpc.enable_http_proxy": Number(!isLoopback(new URL(`http://${address}`))) },
  });
  try {
    const client = new Client({ connection, namespace: settings.namespace, dataConverter: { payloadCodecs } });
    return await connection.withDeadline(Date.now() + TIMEOUT_MS, () => use(client));
  } finally {
    await connection.close();
  }
}

/** Rejects unless the engine answers, accepts the credentials and has the namespace. */
export async function checkNamespace(settings: EngineSettings, address: string): Promise<void> {
  const { namespace } = settings;
  await withClient({ settings, address }, (client) => client.workflowService.describeNamespace({ namespace }));
}
