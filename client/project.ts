import { resolve } from "node:path";
import { loadRoles } from "../agents/roles.js";
import { loadSkills } from "../agents/skills.js";
import { withMcpServers } from "../agents/tool-names.js";
import { setTrusted } from "../project/config/trust.js";
import { projectRoot } from "../project/paths.js";
import { loadPlugins, type SearchScope } from "../project/plugins/load.js";
import { readUserText } from "../project/system/files.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Json } from "../protocol/json.js";
import type { Notify } from "../protocol/notices.js";
import type { SetupProblem } from "../protocol/setup/problems.js";
import { rolesIn } from "../protocol/setup/role-names.js";
import type { RemoteAgent, Role } from "../protocol/setup/roles.js";
import type { GivenArgs } from "../protocol/setup/script-args.js";
import type { Skill } from "../protocol/setup/skills.js";
import { requirePerson } from "./person.js";
import { loadUserSetup, problemTexts } from "./user-setup.js";

/** The roles in effect, without shadowed ones, and the reason why each unusable role file was skipped. */
export function listRoles(scope: SearchScope): { roles: Role[]; problems: string[] } {
  const { roles, skippedRoles, mcpServers } = loadUserSetup(scope);
  return { roles: rolesIn(roles).map((role) => withMcpServers(role, mcpServers)), problems: skippedRoles };
}

/** The skills and commands in effect, and the reason why each unusable one was skipped. */
export function listSkills(scope: SearchScope): { skills: Skill[]; problems: string[] } {
  const problems: SetupProblem[] = [];
  const skills = loadSkills(scope.cwd, loadPlugins(scope, problems), problems);
  return { skills, problems: problemTexts(problems) };
}

/** Grants or revokes trust, which lets the project's config set security-sensitive keys, and its remote roles work. */
export async function trustProject(cwd: string, trusted: boolean): Promise<{ root: string; agents: RemoteAgent[] }> {
  if (trusted) requirePerson("trust a project");
  const root = projectRoot(cwd);
  const roles = trusted ? loadRoles(cwd).roles : [];
  const agents = roles.flatMap(({ source, remote }) => (source === "project" && remote ? [remote] : []));
  await setTrusted(root, trusted, agents);
  return { root, agents };
}

function parseOr(text: string, otherwise: (problem: string) => Json): Json {
  try {
    return JSON.parse(text) as Json;
  } catch (error) {
    return otherwise(messageOf(error));
  }
}

/** JSON if it parses, and else the text itself. */
export function parseArgs(text: string, notify: Notify): GivenArgs {
  const args = parseOr(text, (problem) => {
    if (/^\s*[[{]/.test(text))
      notify({ kind: "warning", text: `The args are not valid JSON (${problem}), so the script gets them as text.` });
    return text;
  });
  return typeof args === "string" ? { args } : { args, argsText: text };
}

/** Reads `--args-file`. A file whose name ends in .json must be valid JSON. */
export function readArgsFile(cwd: string, path: string, notify: Notify): GivenArgs {
  const text = readUserText(resolve(cwd, path)).replace(/\n+$/, "");
  if (!/\.json$/i.test(path)) return parseArgs(text, notify);
  const args = parseOr(text, (problem) => {
    throw new UsageError(
      `${path} is not valid JSON: ${problem}. Correct it, or give it another ending to pass it as text.`,
    );
  });
  return { args };
}
