import { basename, extname } from "node:path";
import { textsOf } from "../project/claude/files.js";
import { readHooks } from "../project/claude/hooks.js";
import { foldKey, nearMiss } from "../project/config/near-miss.js";
import { UsageError } from "../protocol/errors.js";
import type { Hook } from "../protocol/setup/hooks.js";
import { type PluginPlace, pluginVariables, withVariables } from "../protocol/setup/plugins.js";
import { type Role, WRITE_TOOLS } from "../protocol/setup/roles.js";
import { headline } from "../protocol/text.js";
import { readFrontMatter, readOptionalFrontMatter } from "./front-matter.js";
import { LOCAL_KEYS, remoteAgentOf } from "./remote-role.js";
import { roleFields } from "./role-fields.js";
import { resolveTools } from "./tool-names.js";

const PERMISSION_MODES = ["plan", "default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions"];

export interface RoleOrigin extends Pick<Role, "path" | "source"> {
  plugin?: PluginPlace;
}

function asText(value: unknown, key: string): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === "string" || typeof value === "number") return String(value).trim() || undefined;
  throw new UsageError(`its ${key} must be text.`);
}

function asList(value: unknown, key: string): string[] | undefined {
  if (value === undefined || value === null) return undefined;
  const entries: unknown[] = Array.isArray(value) ? value : [value];
  if (entries.every((entry) => typeof entry === "string")) return entries;
  throw new UsageError(`its ${key} must be a list of names, such as [read_file, search_files].`);
}

function asTurns(value: unknown): number | undefined {
  if (value === undefined || value === null) return undefined;
  const turns = Number(value);
  if (Number.isInteger(turns) && turns > 0) return turns;
  throw new UsageError("its maxTurns must be a whole number above 0.");
}

/** The choice that a key's value is, or is nearly. Any other value is warned of. */
function asChoice(value: unknown, key: string, choices: string[], warnings: string[]): string | undefined {
  const text = asText(value, key);
  if (text === undefined) return undefined;
  const choice = choices.find((one) => foldKey(one) === foldKey(text));
  const meant = choice ?? nearMiss(text, choices);
  if (!choice)
    warnings.push(`the ${key} "${text}" ${meant ? `is taken for ${meant}` : `has no effect. Use ${choices[0]}`}.`);
  return meant;
}

/** In a role, `Stop` means the end of that role's agent. Claude Code ignores hooks in a plugin's roles. */
function hooksOf(given: unknown, { plugin }: RoleOrigin, warnings: string[]): Hook[] | undefined {
  if (!given) return undefined;
  if (plugin) warnings.push(`"hooks" are not run in a plugin's role. Put them in its hooks/hooks.json.`);
  const hooks = plugin ? [] : readHooks(given, (_severity, message) => warnings.push(message));
  return hooks.map((hook) => (hook.event === "Stop" ? { ...hook, event: "SubagentStop", matcher: undefined } : hook));
}

/** Throws a {@link UsageError} whose message calls the file "it", so the caller must name the file. */
export function parseRole(text: string, origin: RoleOrigin): Role {
  const { path, source, plugin } = origin;
  const { fields, header, body } = plugin ? readOptionalFrontMatter(text) : readFrontMatter(text);
  const warnings: string[] = [];
  const byKey = roleFields(fields, header, warnings);
  // A plugin's role needs neither key.
  const required = (key: string, fallback: string): string => {
    const value = asText(byKey.get(key), key) ?? (plugin && fallback);
    if (value === undefined) throw new UsageError(`its front matter has no ${key}. Add one.`);
    return value;
  };
  const name = required("name", basename(path, extname(path))).normalize();
  const remote = remoteAgentOf(byKey, warnings);
  if (remote) for (const key of LOCAL_KEYS) byKey.delete(foldKey(key));
  const isPlanOnly =
    asChoice(byKey.get("permissionmode"), "permissionMode", PERMISSION_MODES, warnings) === "plan" ||
    byKey.get("readonly") === true;
  const listed = remote ? [] : asList(byKey.get("tools") ?? byKey.get("allowedtools"), "tools");
  const grant = resolveTools(listed, [
    ...(asList(byKey.get("disallowedtools"), "disallowedTools") ?? []),
    ...(isPlanOnly ? WRITE_TOOLS : []),
  ]);
  if (byKey.get("mcpservers")) warnings.push('"mcpServers" is not honoured. Put the servers in .mcp.json.');
  return {
    name: plugin ? `${plugin.name}:${name.replace(`${plugin.name}:`, "")}` : name,
    description: required("description", headline(body, 200)),
    path,
    source,
    plugin: plugin?.name,
    prompt: withVariables(body, pluginVariables(plugin)),
    ...grant,
    model: asText(byKey.get("model"), "model"),
    effort: asText(byKey.get("effort"), "effort"),
    maxTurns: asTurns(byKey.get("maxturns")),
    isolated: asChoice(byKey.get("isolation"), "isolation", ["worktree"], warnings) !== undefined || undefined,
    namesSearch: listed?.some((entry) => /web_?search|search_web/i.test(entry)),
    isPlanOnly: isPlanOnly || undefined,
    skills: textsOf(byKey.get("skills")).flatMap((list) => list.match(/[^\s,]+/g) ?? []),
    hooks: hooksOf(byKey.get("hooks"), origin, warnings),
    remote,
    warnings: [...grant.warnings, ...warnings].map((warning) => `${path}: ${warning}`),
  };
}
