import { parse as parseYaml } from "yaml";
import * as z from "zod";
import { readSettingsFile, resolveSettings, text, webAddress, wholeNumber } from "../project/config/settings-file.js";
import { packagePath, stepflowHome } from "../project/paths.js";

const table = { error: "must be a map of keys to values" };
const MINUTES = { error: "must be a number of minutes, 0 or more" };

const schema = z.strictObject({
  address: text.regex(/^[^/\s]+:\d+$/, { error: "must be host:port, such as temporal.internal:7233" }).nullable(),
  namespace: text,
  task_queue: text.nullable(),
  history_limit: wholeNumber(10, 40_000),
  embedded: z.strictObject(
    {
      binary: text.nullable(),
      version: text.regex(/^\d+\.\d+\.\d+$/, { error: "must be a version, such as 1.7.0" }),
      download_url: webAddress.nullable(),
      port: wholeNumber(1, 65_535),
      ui_port: wholeNumber(1, 65_535),
      idle_minutes: z.number(MINUTES).min(0, MINUTES),
      retention_days: wholeNumber(1, 3650),
      sqlite_pragmas: z.record(z.string(), z.union([text, z.number()], { error: "must be text or a number" }), table),
      dynamic_config: z.record(z.string(), z.json(), table),
    },
    table,
  ),
});

export type EngineSettings = z.infer<typeof schema>;

/** The package's temporal.yaml, overridden by the user's, and then by Temporal's standard variables. */
export function loadEngineSettings(): { settings: EngineSettings; warnings: string[] } {
  const files = [packagePath("temporal.yaml"), stepflowHome("temporal.yaml")].map((path) =>
    readSettingsFile(path, parseYaml),
  );
  const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace } = process.env;
  const values = { address: address || undefined, namespace: namespace || undefined };
  return resolveSettings(schema, [...files, { path: "TEMPORAL_ADDRESS", values }]);
}
