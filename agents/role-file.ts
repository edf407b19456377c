import { UsageError } from "../protocol/errors.js";
import type { Role } from "../protocol/setup/roles.js";
import { readFrontMatter } from "./front-matter.js";
import { resolveTools } from "./tool-names.js";

const NO_HOOKS = '"hooks" are not run. To limit its commands, use Bash(pattern) in its tools or disallowedTools.';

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

/** Throws a {@link UsageError} whose message calls the file "it", so the caller must name the file. */
export function parseRole(text: string, origin: Pick<Role, "path" | "source">): Role {
  const { fields, body } = readFrontMatter(text);
  const byKey = new Map(Object.entries(fields).map(([key, value]) => [key.toLowerCase().replace(/[-_]/g, ""), value]));
  const required = (key: string): string => {
    const value = asText(byKey.get(key), key);
    if (value === undefined) throw new UsageError(`its front matter has no ${key}. Add one.`);
    return value;
  };
  const name = required("name").normalize();
  const grant = resolveTools(asList(byKey.get("tools") ?? byKey.get("allowedtools"), "tools"), [
    ...(asList(byKey.get("disallowedtools"), "disallowedTools") ?? []),
    ...(byKey.get("permissionmode") === "plan" ? ["write_file", "edit_file"] : []),
  ]);
  const warnings = [...grant.warnings, ...(byKey.get("hooks") ? [NO_HOOKS] : [])];
  return {
    name,
    description: required("description"),
    ...origin,
    prompt: body,
    ...grant,
    model: asText(byKey.get("model"), "model"),
    effort: asText(byKey.get("effort"), "effort"),
    maxTurns: asTurns(byKey.get("maxturns")),
    isolated: byKey.get("isolation") === "worktree" || undefined,
    warnings: warnings.map((warning) => `${origin.path}: ${warning}`),
  };
}
