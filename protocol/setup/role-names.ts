import type { Role, RoleScope } from "./roles.js";

type RoleName = Pick<Role, "name" | "source">;

const OTHER_TOOLS_NAMES = new Map([
  ["general-purpose", "general"],
  ["claude", "general"],
  ["plan", "planner"],
]);

/** The roles in a scope, without those that an earlier role of the same name shadows. */
export function rolesIn<R extends RoleName>(roles: readonly R[], scope: RoleScope = "both"): R[] {
  const inScope = roles.filter(({ source }) => scope === "both" || source === scope || source === "built-in");
  return inScope.filter((role) => inScope.find(({ name }) => name === role.name) === role);
}

export function noSuchRole(roles: readonly Role[], name: string): string {
  return `There is no role "${name}". The roles are ${roles.map((role) => role.name).join(", ")}.`;
}

/** The role with this name: exactly, else in any letter case, else without a `plugin:` prefix or by another tool's name. */
export function findRole<R extends RoleName>(roles: readonly R[], name: string): R | undefined {
  const folded = name.normalize().toLowerCase();
  const bare = folded.slice(folded.lastIndexOf(":") + 1);
  const loosely = (wanted: string | undefined): R | undefined =>
    roles.find((role) => role.name.toLowerCase() === wanted);
  return (
    roles.find((role) => role.name === name) ?? loosely(folded) ?? loosely(bare) ?? loosely(OTHER_TOOLS_NAMES.get(bare))
  );
}
