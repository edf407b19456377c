import { availableParallelism, homedir } from "node:os";
import { join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { isRecord } from "../../protocol/json.js";
import { CONFIRMATIONS, DELEGATION_MODES } from "../../protocol/setup/delegation.js";
import { CLI_PROVIDER, MODEL_APIS, type ModelApi } from "../../protocol/setup/models.js";
import { PERMISSION_PRESETS } from "../../protocol/setup/permissions.js";
import { projectRoot } from "../paths.js";
import { cliSchema, mcpServerSchema } from "./programs.js";
import {
  oneOf,
  readSettingsFile,
  resolveSettings,
  type SettingsFile,
  table,
  text,
  trueOrFalse,
  variableName,
  webAddress,
  wholeNumber,
} from "./settings-file.js";
import { isTrusted } from "./trust.js";

/**
 * Tables that decide where API keys are sent, what may run, how far a budget goes and which stored replies are kept.
 * Only a trusted project may set them.
 */
const TRUSTED_TABLES = ["providers", "prices", "permissions", "mcp_servers", "acp", "cache"];

/** Other tools' names for the same wire formats. */
const API_SPELLINGS: Record<string, ModelApi> = {
  "anthropic-messages": "anthropic",
  "openai-responses": "openai",
  "openai-completions": "openai-compatible",
  "google-generative-ai": "google",
};

const patterns = z.array(text, { error: 'must be a list of command patterns, such as ["npm test *"]' }).default([]);

export const concurrencySchema = wholeNumber(1, 64);

const providerSchema = z.strictObject(
  {
    api: z.preprocess((api) => API_SPELLINGS[String(api)] ?? api, oneOf(MODEL_APIS)).optional(),
    base_url: webAddress.optional(),
    api_key_env: variableName.optional(),
    context_window: wholeNumber(1000, 100_000_000).optional(),
    max_output_tokens: wholeNumber(1, 10_000_000).optional(),
    silence_timeout_secs: wholeNumber(1, 86_400).optional(),
  },
  table,
);

const DOLLARS = { error: "must be a number of dollars for a million tokens, such as 0.25" };
const dollars = z.number(DOLLARS).min(0, DOLLARS);

const priceSchema = z.strictObject(
  { input: dollars, output: dollars, cache_read: dollars.optional(), cache_write: dollars.optional() },
  table,
);

const agentsSchema = z
  .strictObject(
    {
      max_active_subagents: concurrencySchema.default(8),
      max_active_jobs: wholeNumber(1, 64).default(Math.min(64, Math.max(4, availableParallelism()))),
      max_depth: wholeNumber(1, 3).default(1),
      delegation: oneOf(DELEGATION_MODES).default("on_request"),
      confirm_delegation: oneOf(CONFIRMATIONS).default("doubt"),
      stall_threshold_secs: wholeNumber(10, 3600).default(120),
      lost_threshold_secs: wholeNumber(30, 21_600).default(300),
      lost_action: oneOf(["notify", "fail"]).default("notify"),
    },
    table,
  )
  .refine((agents) => agents.lost_threshold_secs >= agents.stall_threshold_secs + 30, {
    path: ["lost_threshold_secs"],
    error: "must be at least 30 above agents.stall_threshold_secs (the defaults are 300 and 120)",
  });

const configSchema = z.object({
  agents: agentsSchema.prefault({}),
  subagent: z
    .strictObject(
      {
        background: trueOrFalse.default(true),
        idle_timeout_secs: wholeNumber(1, 86_400).default(600),
      },
      table,
    )
    .prefault({}),
  cache: z.strictObject({ max_size_mb: wholeNumber(1, 1_000_000).default(500) }, table).prefault({}),
  models: z.record(z.string(), text, table).default({}),
  providers: z.record(z.string(), providerSchema, table).default({}),
  prices: z.record(z.string(), priceSchema, table).default({}),
  mcp_servers: z.record(z.string(), mcpServerSchema, table).default({}),
  acp: z.record(z.string(), cliSchema, table).default({}),
  permissions: z
    .strictObject(
      { preset: oneOf(PERMISSION_PRESETS).default("approve-for-me"), allow: patterns, deny: patterns },
      table,
    )
    .prefault({}),
});

export type Config = z.infer<typeof configSchema>;

function readConfigFile(base: string): SettingsFile {
  return readSettingsFile(join(base, ".stepcode", "config.toml"), parseToml);
}

/**
 * Removes the settings that only a trusted project may set, and returns their names. They include a coding CLI as a
 * model, since that launches a program.
 */
function removeUntrusted({ values }: SettingsFile): string[] {
  const models = isRecord(values["models"]) ? values["models"] : {};
  const tables = TRUSTED_TABLES.filter((name) => name in values);
  const clis = Object.keys(models).filter((name) => String(models[name]).startsWith(`${CLI_PROVIDER}/`));
  for (const name of tables) Reflect.deleteProperty(values, name);
  for (const name of clis) Reflect.deleteProperty(models, name);
  return [...tables.map((name) => `[${name}]`), ...clis.map((name) => `models.${name}`)];
}

export function mcpServerNames({ mcp_servers: servers }: Config): string[] {
  return Object.keys(servers).filter((name) => servers[name]?.enabled);
}

/** The user's config, overridden key by key by the project's. */
export function loadConfig(cwd: string): { config: Config; warnings: string[] } {
  const root = projectRoot(cwd);
  const user = readConfigFile(homedir());
  const project = readConfigFile(root);
  const withheld = project.path === user.path || isTrusted(root) ? [] : removeUntrusted(project);

  const { settings, warnings } = resolveSettings(configSchema, [user, project]);
  for (const [name, model] of Object.entries(settings.models)) {
    const isMisspeltDefault = name !== "default" && (/^d.*f.*t$/i.test(name) || name === "model");
    if (isMisspeltDefault)
      warnings.push(`config.toml: models.${name} is taken for an alias. The run's model is models.default.`);
    else if (name !== "default" && !/\/|^(claude|gemini|gpt)-/.test(model))
      warnings.push(`config.toml: models.${name} has no effect. Write its model as provider/id.`);
  }
  for (const name of Object.keys(settings.prices)) {
    if (!name.includes("/")) warnings.push(`config.toml: prices.${name} has no effect. Write [prices."provider/id"].`);
  }
  for (const name of withheld) {
    warnings.push(`${project.path}: ${name} has no effect until you run \`stepflow trust\` in this project.`);
  }
  return { config: settings, warnings };
}
