import { homedir } from "node:os";
import { join } from "node:path";
import { claudeHome } from "../project/claude/files.js";
import { isTrusted, isTrustedRemote } from "../project/config/trust.js";
import { packagePath, projectFolders, projectRoot } from "../project/paths.js";
import type { Plugin } from "../project/plugins/load.js";
import { filesUnder, readUserText } from "../project/system/files.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { PluginPlace } from "../protocol/setup/plugins.js";
import { needsTrust } from "../protocol/setup/problems.js";
import type { Role } from "../protocol/setup/roles.js";
import { parseRole, type RoleOrigin } from "./role-file.js";

const PROJECT_FOLDERS = [".stepcode/agents", ".claude/agents", ".agents/agents"];

/** The folders that hold roles, highest precedence first. */
export function roleFolders(
  cwd: string,
  plugins: readonly Plugin[],
): (Omit<RoleOrigin, "path"> & { folder: string })[] {
  const user = [join(homedir(), ".stepcode/agent/agents"), claudeHome("agents")];
  const project = PROJECT_FOLDERS.flatMap((folder) => projectFolders(cwd).map((base) => join(base, folder)));
  return [
    ...project.filter((folder) => !user.includes(folder)).map((folder) => ({ folder, source: "project" as const })),
    ...user.map((folder) => ({ folder, source: "user" as const })),
    { folder: packagePath("agents", "builtin"), source: "built-in" },
    ...plugins.flatMap((plugin) => plugin.agents.map((folder) => ({ folder, source: "plugin" as const, plugin }))),
  ];
}

export const ROLE_FILE = /\.md$/i;

/** Throws a `UsageError` whose message calls the file "it", so the caller must name the file. */
export function loadRoleFile(origin: RoleOrigin): Role {
  const { path } = origin;
  try {
    return parseRole(readUserText(path), origin);
  } catch (error) {
    throw new UsageError(messageOf(error).replace(path, "it"));
  }
}

/** A hook runs a program, so a project's role has none until the project is trusted. */
function withTrustedHooks(role: Role, root: string): Role {
  if (role.source !== "project" || !role.hooks?.length || isTrusted(root)) return role;
  return { ...role, hooks: undefined, warnings: [...role.warnings, `${role.path}: ${needsTrust('its "hooks" have')}`] };
}

/** A remote role sends prompts and any variable to any address, so trust covers only the ones that the user has seen. */
function withTrustedRemote(role: Role, root: string, plugin?: PluginPlace): Role {
  const { remote, source, path, name } = role;
  if (!remote || (source === "project" ? isTrustedRemote(root, remote) : (plugin?.isTrusted ?? true))) return role;
  const what = `The role ${name} would send its prompts${remote.tokenEnv ? ` and ${remote.tokenEnv}` : ""} to ${remote.endpoint}`;
  const refusal = `${what}. To allow that, run \`stepflow trust\` in this project${isTrusted(root) ? " again" : ""}.`;
  return { ...role, remote: { ...remote, refusal }, warnings: [...role.warnings, `${path}: ${refusal}`] };
}

export function withTrust(role: Role, cwd: string, plugin?: PluginPlace): Role {
  if (!role.hooks?.length && !role.remote) return role;
  const root = projectRoot(cwd);
  return withTrustedRemote(withTrustedHooks(role, root), root, plugin);
}

/** Every usable role, highest precedence first, and the reason for each file that was skipped. */
export function loadRoles(cwd: string, plugins: readonly Plugin[] = []): { roles: Role[]; problems: string[] } {
  const roles = new Map<string, Role>();
  const problems: string[] = [];
  for (const { folder, source, plugin } of roleFolders(cwd, plugins)) {
    for (const path of filesUnder(folder, ROLE_FILE)) {
      try {
        const role = withTrust(loadRoleFile({ path, source, plugin }), cwd, plugin);
        const key = `${source}/${role.name}`;
        const winner = roles.get(key);
        if (!winner) roles.set(key, role);
        else if (winner.path !== path && winner.path.startsWith(folder))
          problems.push(`Skipped ${path}: ${winner.path} has the same name.`);
      } catch (error) {
        problems.push(`Skipped ${path}: ${messageOf(error)}`);
      }
    }
  }
  return { roles: [...roles.values()], problems };
}
