import type { Role } from "../protocol/setup/roles.js";

const OTHER_TOOLS_NAMES = new Map([
  ["general-purpose", "general"],
  ["plan", "planner"],
]);

/** The role with this name: exactly, else in any letter case, else without a `plugin:` prefix or by another tool's name. */
export function findRole(roles: readonly Role[], name: string): Role | undefined {
  const folded = name.normalize().toLowerCase();
  const bare = folded.slice(folded.lastIndexOf(":") + 1);
  const loosely = (wanted: string | undefined): Role | undefined =>
    roles.find((role) => role.name.toLowerCase() === wanted);
  return (
    roles.find((role) => role.name === name) ?? loosely(folded) ?? loosely(bare) ?? loosely(OTHER_TOOLS_NAMES.get(bare))
  );
}
