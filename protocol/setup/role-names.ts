import { someOf } from "../text.js";
import type { Role, RoleScope } from "./roles.js";

type RoleName = Pick<Role, "name" | "source">;

const OTHER_TOOLS_NAMES = new Map([
  ["general-purpose", "general"],
  ["claude", "general"],
  ["plan", "planner"],
]);

/** The roles in a scope, without those that an earlier role of the same name shadows. */
export function rolesIn<R extends RoleName>(roles: readonly R[], scope: RoleScope = "both"): R[] {
  const inScope = roles.filter(
    ({ source }) => scope === "both" || source === "built-in" || (source === "project") === (scope === "project"),
  );
  return inScope.filter((role) => inScope.find(({ name }) => name === role.name) === role);
}

export function noSuchRole(roles: readonly Role[], name: string): string {
  return `There is no role "${name}". The roles are ${someOf(
    roles.map((role) => role.name),
    60,
  )}.`;
}

/**
 * The role with this name: exactly, else in any letter case, else without a `plugin:` prefix or by another tool's name,
 * else in a plugin.
 */
export function findRole<R extends RoleName>(roles: readonly R[], name: string): R | undefined {
  const folded = name.normalize().toLowerCase();
  const bare = folded.slice(folded.lastIndexOf(":") + 1);
  const loosely = (wanted: string | undefined): R | undefined =>
    roles.find((role) => role.name.toLowerCase() === wanted);
  return (
    roles.find((role) => role.name === name) ??
    loosely(folded) ??
    loosely(folded.replace(/:.*:/, ":")) ??
    loosely(bare) ??
    loosely(OTHER_TOOLS_NAMES.get(bare)) ??
    roles.find((role) => role.name.toLowerCase().endsWith(`:${folded}`))
  );
}

const CLAUDE_NAMES: Record<string, string> = { general: "general-purpose", explore: "Explore", planner: "Plan" };

/** The name by which Claude Code's rules and hooks know the role. */
export function claudeNameOf({ name, source }: RoleName): string {
  return (source === "built-in" && CLAUDE_NAMES[name]) || name;
}
