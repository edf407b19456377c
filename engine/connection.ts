import { loadClientConnectConfig } from "@temporalio/envconfig";
import type { NativeConnectionOptions } from "@temporalio/worker";
import type { EngineSettings } from "./settings.js";

/** A cluster's TLS settings and API key come from Temporal's standard variables and config file. */
export function connectionOptions(
  settings: EngineSettings,
  address: string,
): Pick<NativeConnectionOptions, "address" | "tls" | "apiKey" | "metadata"> {
  if (settings.address === null) return { address };
  const { tls, apiKey, metadata } = loadClientConnectConfig().connectionOptions;
  return { address, tls, apiKey, metadata };
}
