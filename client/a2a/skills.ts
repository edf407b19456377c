// The workflows and roles that an A2A server offers.

import { checkArgsSchema } from "../../project/scripts/args.js";
import { type LoadedScript, loadScriptText } from "../../project/scripts/load.js";
import { loadScript, SCRIPT_FILE } from "../../project/scripts/saved.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import type { CostOptions, GateOptions, RunOptions } from "../../protocol/runs/options.js";
import type { A2aRequest } from "../../protocol/runs/run.js";
import { HOW_TO_SET_A_MODEL } from "../../protocol/setup/models.js";
import { findRole, noSuchRole } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import { withGateOptions } from "../runs/gate.js";
import { checkOptions } from "../runs/options.js";
import { readSetup } from "../runs/setup.js";

/** The operator's options, which every run gets. No message can change them. */
export type ServeOptions = RunOptions & CostOptions & GateOptions & { cwd: string; onNotice: Notify };

export interface ServedSkill {
  id: string;
  kind: A2aRequest["kind"];
  description: string;
  loaded: LoadedScript;
}

async function workflowSkill({ cwd, pluginDir }: ServeOptions, given: string): Promise<ServedSkill> {
  const loaded = await loadScript({ cwd, pluginDirs: pluginDir }, given);
  const { name, meta } = loaded.script;
  const id = given.includes("/") || SCRIPT_FILE.test(given) ? name : given;
  const description = [meta.description, meta.whenToUse].filter(Boolean).join("\n") || `Runs the workflow ${id}.`;
  return { id, kind: "workflow", description, loaded };
}

async function roleSkill(cwd: string, roles: Role[], given: string): Promise<ServedSkill> {
  const role = findRole(roles, given);
  if (!role) throw new UsageError(noSuchRole(roles, given));
  const name = JSON.stringify(role.name);
  const source = `export const meta = { name: ${name} };\nreturn agent(args, { agentType: ${name}, label: ${name} });\n`;
  const description = role.description || `Gives a task to the role ${role.name}.`;
  return { id: role.name, kind: "role", description, loaded: await loadScriptText(source, { cwd }) };
}

/** Loads the skills and checks the options, so that a mistake stops the server's start and not a caller's message. */
export async function loadServedSkills(
  names: { workflows: string[]; roles: string[] },
  options: ServeOptions,
): Promise<ServedSkill[]> {
  if (names.workflows.length + names.roles.length === 0)
    throw new UsageError("Name what to serve, with --workflow <name> or --role <name>.");
  checkOptions(options);
  const { cwd, onNotice } = options;
  const { roles, models } = withGateOptions(readSetup(cwd, options, onNotice), cwd, options);
  const skills = await Promise.all([
    ...[...new Set(names.workflows)].map((name) => workflowSkill(options, name)),
    ...[...new Set(names.roles)].map((name) => roleSkill(cwd, roles, name)),
  ]);
  const repeated = skills.find((skill) => skills.find(({ id }) => id === skill.id) !== skill);
  if (repeated) throw new UsageError(`Two skills would have the name "${repeated.id}". Rename one, or leave it out.`);
  for (const { script } of skills.map(({ loaded }) => loaded)) {
    const warning = await checkArgsSchema(script);
    if (warning) onNotice({ kind: "warning", text: `${script.file}: ${warning}` });
  }
  if (models.default === undefined)
    onNotice({
      kind: "warning",
      text: `No model is set up, so an agent that needs one will fail. ${HOW_TO_SET_A_MODEL}`,
    });
  return skills;
}
