import { homedir } from "node:os";
import { join } from "node:path";
import { packagePath, projectFolders } from "../project/paths.js";
import { filesUnder, readUserText } from "../project/system/files.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Role } from "../protocol/setup/roles.js";
import { parseRole } from "./role-file.js";

const PROJECT_FOLDERS = [".stepcode/agents", ".claude/agents", ".agents/agents"];
const USER_FOLDERS = [".stepcode/agent/agents", ".claude/agents"];

/** The folders that hold roles, highest precedence first. */
export function roleFolders(cwd: string): { folder: string; source: Role["source"] }[] {
  const user = USER_FOLDERS.map((folder) => join(homedir(), folder));
  const project = PROJECT_FOLDERS.flatMap((folder) => projectFolders(cwd).map((base) => join(base, folder)));
  return [
    ...project.filter((folder) => !user.includes(folder)).map((folder) => ({ folder, source: "project" as const })),
    ...user.map((folder) => ({ folder, source: "user" as const })),
    { folder: packagePath("agents", "builtin"), source: "built-in" },
  ];
}

export const ROLE_FILE = /\.md$/i;

/** Throws a `UsageError` whose message calls the file "it", so the caller must name the file. */
export function loadRoleFile(path: string, source: Role["source"]): Role {
  try {
    return parseRole(readUserText(path), { path, source });
  } catch (error) {
    throw new UsageError(messageOf(error).replace(path, "it"));
  }
}

/** Every usable role, highest precedence first, and the reason for each file that was skipped. */
export function loadRoles(cwd: string): { roles: Role[]; problems: string[] } {
  const roles = new Map<string, Role>();
  const problems: string[] = [];
  for (const { folder, source } of roleFolders(cwd)) {
    for (const path of filesUnder(folder, ROLE_FILE)) {
      try {
        const role = loadRoleFile(path, source);
        const key = `${source}/${role.name}`;
        const winner = roles.get(key);
        if (!winner) roles.set(key, role);
        else if (winner.path.startsWith(folder)) problems.push(`Skipped ${path}: ${winner.path} has the same name.`);
      } catch (error) {
        problems.push(`Skipped ${path}: ${messageOf(error)}`);
      }
    }
  }
  return { roles: [...roles.values()], problems };
}
