import type { NativeConnectionOptions } from "@temporalio/worker";
import type { EngineSettings } from "./settings.js";

export type ConnectionOptions = Pick<NativeConnectionOptions, "address" | "tls" | "apiKey" | "metadata">;

/** A cluster's TLS settings and API key come from Temporal's standard variables and config file. */
export async function connectionOptions(settings: EngineSettings, address: string): Promise<ConnectionOptions> {
  if (settings.address === null) return { address };
  const { loadClientConnectConfig } = await import("@temporalio/envconfig");
  const { tls, apiKey, metadata } = loadClientConnectConfig().connectionOptions;
  return { address, tls, apiKey, metadata };
}
