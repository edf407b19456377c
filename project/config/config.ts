import { availableParallelism, homedir } from "node:os";
import { join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { CONFIRMATIONS, DELEGATION_MODES } from "../../protocol/setup/delegation.js";
import { MODEL_APIS, type ModelApi, SEARCH_SERVICES } from "../../protocol/setup/models.js";
import { PERMISSION_PRESETS, SANDBOX_MODES } from "../../protocol/setup/permissions.js";
import { needsTrust } from "../../protocol/setup/problems.js";
import { CONFIG_FILE, projectRoot } from "../paths.js";
import { nearMiss } from "./near-miss.js";
import { type NotifySettings, notifySchema } from "./notify.js";
import { cliSchema, mcpServerSchema } from "./programs.js";
import { ruleProblem } from "./rules.js";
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
import { keepRestrictions, removeUntrusted } from "./untrusted.js";

/** Other tools' names for the same wire formats. */
const API_SPELLINGS: Record<string, ModelApi> = {
  "anthropic-messages": "anthropic",
  "openai-responses": "openai",
  "openai-completions": "openai-compatible",
  "google-generative-ai": "google",
};

const patterns = z.array(text, { error: 'must be a list of command patterns, such as ["npm test *"]' }).default([]);

const paths = z.array(text, { error: 'must be a list of paths, such as ["~/.cache"]' }).default([]);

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

const webSearchSchema = z
  .strictObject(
    { service: oneOf(SEARCH_SERVICES), url: webAddress.optional(), api_key_env: variableName.optional() },
    table,
  )
  .refine(({ service, url }) => service !== "searxng" || url !== undefined, {
    error: "must have the url of the SearXNG server",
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
      { preset: oneOf(PERMISSION_PRESETS).default("approve-for-me"), allow: patterns, ask: patterns, deny: patterns },
      table,
    )
    .prefault({}),
  sandbox: z
    .strictObject(
      {
        mode: oneOf(SANDBOX_MODES).default("auto"),
        writable: paths,
        readable: paths,
        network: trueOrFalse.default(false),
      },
      table,
    )
    .prefault({}),
  web_search: webSearchSchema.optional(),
  notify: notifySchema.optional(),
});

export type Config = z.infer<typeof configSchema>;

/** A syntax error quotes the lines around it, where the path of an address may be a webhook's secret. */
function parseConfig(source: string): unknown {
  try {
    return parseToml(source);
  } catch (error) {
    throw new Error(
      messageOf(error).replace(/(https?:\/\/)[^\s"']+/gi, (all, scheme: string) => scheme.padEnd(all.length, "*")),
    );
  }
}

function readConfigFile(base: string): SettingsFile {
  return readSettingsFile(join(base, CONFIG_FILE), parseConfig);
}

/** Codex, whose config may have been copied here, has a top-level `notify` that is a list and means something else. */
function takeForeignNotify({ path, values }: SettingsFile): string[] {
  if (!("notify" in values) || isRecord(values["notify"])) return [];
  delete values["notify"];
  return [`${path}: notify has no effect. stepflow reads command and webhook under [notify].`];
}

/** Reads only `[notify]`, from the config of the user whose home folder this is. */
export function loadNotifySettings(home: string): NotifySettings {
  const user = readConfigFile(home);
  takeForeignNotify(user);
  return resolveSettings(configSchema.pick({ notify: true }), [user]).settings.notify ?? {};
}

/** Other tools share the file, so only keys that look like misplaced or misspelt limits are warned of. */
function strayKeys({ path, values }: SettingsFile): string[] {
  return Object.entries(values).flatMap(([key, value]) => {
    if (key in configSchema.shape) return [];
    const table = nearMiss(key, ["permissions", "sandbox", "agents", "notify"]);
    if (table) return `${path}: [${key}] has no effect. Is it meant to be [${table}]?`;
    const isLimit = /^(preset|deny|ask)$/i.test(key) || (key === "permissionPreset" && value === "read-only");
    return isLimit ? `${path}: ${key} has no effect. stepflow reads preset, ask and deny under [permissions].` : [];
  });
}

/** The user's config, overridden key by key by the project's. */
export function loadConfig(cwd: string): { config: Config; warnings: string[] } {
  const root = projectRoot(cwd);
  const user = readConfigFile(homedir());
  const project = readConfigFile(root);
  const withheld = project.path === user.path || isTrusted(root) ? [] : removeUntrusted(project, user);
  keepRestrictions(project, user);
  const ignored = takeForeignNotify(user);
  // It would run a program, or send the user's results elsewhere, so not even a trusted project may set it.
  if (project.path !== user.path && "notify" in project.values)
    ignored.push(`${project.path}: [notify] has no effect in a project. Move it to ${user.path}.`);
  delete project.values["notify"];

  const { settings, warnings } = resolveSettings(configSchema, [user, project]);
  warnings.push(...ignored);
  warnings.push(...new Set([user, project].flatMap(strayKeys)));
  for (const rule of [...settings.permissions.deny, ...settings.permissions.ask]) {
    const problem = ruleProblem(rule);
    if (problem) warnings.push(`config.toml: the rule "${rule}" ${problem}`);
  }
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
    warnings.push(`${project.path}: ${needsTrust(`${name} has`)}`);
  }
  return { config: settings, warnings };
}
