import { realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { packagePath, projectFolders } from "../project/paths.js";
import { listFolder, readUserText, unlessMissing } from "../project/system/files.js";
import { messageOf } from "../protocol/errors.js";
import type { Role } from "../protocol/setup/roles.js";
import { parseRole } from "./role-file.js";

const PROJECT_FOLDERS = [".stepcode/agents", ".claude/agents", ".agents/agents"];
const USER_FOLDERS = [".stepcode/agent/agents", ".claude/agents"];

/** The folders that hold roles, the one that wins first. */
function roleFolders(cwd: string): { folder: string; source: Role["source"] }[] {
  const user = USER_FOLDERS.map((folder) => join(homedir(), folder));
  const project = PROJECT_FOLDERS.flatMap((folder) => projectFolders(cwd).map((base) => join(base, folder)));
  return [
    ...project.filter((folder) => !user.includes(folder)).map((folder) => ({ folder, source: "project" as const })),
    ...user.map((folder) => ({ folder, source: "user" as const })),
    { folder: packagePath("agents", "builtin"), source: "built-in" },
  ];
}

/** Follows symbolic links, entering each real folder once. */
function markdownFiles(path: string, entered = new Set<string>()): string[] {
  if (!unlessMissing(() => statSync(path))?.isDirectory()) return /\.md$/i.test(path) ? [path] : [];
  const real = realpathSync(path);
  if (entered.has(real)) return [];
  entered.add(real);
  return listFolder(path).flatMap((name) => markdownFiles(join(path, name), entered));
}

/** Every usable role, the one that wins first where two sources have the same name, and why each file that is not usable was skipped. */
export function loadRoles(cwd: string): { roles: Role[]; problems: string[] } {
  const roles = new Map<string, Role>();
  const problems: string[] = [];
  for (const { folder, source } of roleFolders(cwd)) {
    for (const path of markdownFiles(folder)) {
      try {
        const role = parseRole(readUserText(path), { path, source });
        const key = `${source}/${role.name}`;
        const winner = roles.get(key);
        if (!winner) roles.set(key, role);
        else if (winner.path.startsWith(folder)) problems.push(`Skipped ${path}: ${winner.path} has the same name.`);
      } catch (error) {
        problems.push(`Skipped ${path}: ${messageOf(error).replace(path, "it")}`);
      }
    }
  }
  return { roles: [...roles.values()], problems };
}
