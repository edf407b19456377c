// What a project's config may change: it can always take power away, and grants it only once it is trusted.
import { isRecord } from "../../protocol/json.js";
import { isCliModel } from "../../protocol/setup/models.js";
import { PERMISSION_PRESETS, SANDBOX_MODES } from "../../protocol/setup/permissions.js";
import type { SettingsFile } from "./settings-file.js";

/** Tables that decide where API keys are sent, what may run, how far a budget goes and which stored replies are kept. */
const TRUSTED_TABLES = ["providers", "prices", "mcp_servers", "acp", "cache", "web_search"];

/** Keys whose choices go from the least power to the most. */
const LEVELS = [
  { table: "permissions", key: "preset", choices: PERMISSION_PRESETS, usual: "approve-for-me" },
  { table: "sandbox", key: "mode", choices: SANDBOX_MODES, usual: "auto" },
];

const GRANTS = { permissions: ["allow"], sandbox: ["writable", "readable", "network"] };

function tableOf({ values }: SettingsFile, name: string): Record<string, unknown> {
  return isRecord(values[name]) ? values[name] : {};
}

/**
 * Removes the settings that only a trusted project may set, and returns their names. They include a coding CLI as a
 * model, since that launches a program.
 */
export function removeUntrusted(project: SettingsFile, user: SettingsFile): string[] {
  const tables = TRUSTED_TABLES.filter((name) => name in project.values);
  const clis = Object.entries(tableOf(project, "models")).filter(([, model]) => isCliModel(String(model)));
  const raised = LEVELS.filter(({ table, key, choices, usual }) => {
    const levelOf = (value: unknown): number => choices.findIndex((choice) => choice === value);
    return levelOf(tableOf(project, table)[key]) > levelOf(tableOf(user, table)[key] ?? usual);
  });
  const granted = Object.entries(GRANTS).flatMap(([table, keys]) =>
    keys.flatMap((key) => (tableOf(project, table)[key] ? [{ table, key }] : [])),
  );
  const keys = [...clis.map(([key]) => ({ table: "models", key })), ...raised, ...granted];
  for (const name of tables) Reflect.deleteProperty(project.values, name);
  for (const { table, key } of keys) Reflect.deleteProperty(tableOf(project, table), key);
  return [...tables.map((name) => `[${name}]`), ...keys.map(({ table, key }) => `${table}.${key}`)];
}

/** Adds the user's `deny` and `ask` rules to the project's, which would otherwise replace them. */
export function keepRestrictions(project: SettingsFile, user: SettingsFile): void {
  const [own, inherited] = [tableOf(project, "permissions"), tableOf(user, "permissions")];
  for (const key of ["deny", "ask"]) {
    if (Array.isArray(own[key])) own[key] = [...new Set([inherited[key] ?? [], own[key]].flat())];
  }
}
