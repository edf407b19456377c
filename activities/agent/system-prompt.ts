import { existsSync } from "node:fs";
import { type } from "node:os";
import { isAbsolute, join, relative } from "node:path";
import type { Setup } from "../../protocol/runs/run.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { rolesIn } from "../../protocol/setup/role-names.js";
import { onlyReads, type Role } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import { offeredSkills } from "../skills/tool.js";
import type { TaskContext } from "../tasks/context.js";
import { promptListing } from "./listing.js";
import { ANSWER_TOOL } from "./schema.js";

const NO_QUESTIONS = "Nobody can answer a question from you, so decide for yourself and say what you assumed.";
const SHARED_DIRECTORY = "Other agents may be working in the same directory: leave their changes alone.";

function situationOf({ delegated }: AgentCall, tools: string[]): string {
  if (!delegated) return `You are one agent in an automated workflow. ${NO_QUESTIONS} ${SHARED_DIRECTORY}`;
  const asking = tools.includes("ask_parent")
    ? "You cannot talk to the user. If you are stuck, use ask_parent."
    : NO_QUESTIONS;
  return `You are a subagent, with one task. ${asking} ${SHARED_DIRECTORY}`;
}

function answerInstructions({ schema }: AgentCall, tools: string[]): string {
  if (schema && !tools.includes(ANSWER_TOOL))
    return `Your last message is your answer. A program reads it, so it must be JSON alone, which fits this JSON Schema:\n${JSON.stringify(schema)}`;
  return schema
    ? `When the work is done, give your answer by calling ${ANSWER_TOOL}. A program reads it, and sees nothing else that you write.`
    : "Your last message is your result. A program passes it on and sees nothing else that you write, so make it complete in itself.";
}

function rolesText(roles: Role[]): string {
  const items = [...new Set([...rolesIn(roles, "user"), ...rolesIn(roles)])].map(({ name, source, description }) => ({
    name: name + (source === "project" ? ' (the project\'s: subagent needs agentScope "both")' : ""),
    description: headline(description, 240),
    isPlugins: source === "plugin",
  }));
  return `# Roles that you can delegate to\n\n${promptListing(items.toSorted((a, b) => Number(a.isPlugins) - Number(b.isPlugins)))}`;
}

function skillsText(setup: Setup): string {
  const advice =
    "Before you begin work that a skill is for, load it with the skill tool, and follow it. That tool also searches them.";
  return `# Skills\n\n${advice}\n\n${promptListing(offeredSkills(setup))}`;
}

function environmentOf({ run: { folder }, workspace: { root, cwd } }: TaskContext): string {
  const isInGit = existsSync(join(folder.projectRoot, ".git"));
  const below = relative(root, cwd);
  const place = isInGit
    ? `${below ? `the folder ${below}` : "the root"} of a git repository`
    : "not in a git repository";
  const platform = type() === "Darwin" ? "macOS" : type();
  return `The platform is ${platform}, and commands run in bash. The working directory is ${place}. Give paths relative to it: every tool call and command starts there.`;
}

/**
 * `tools` are those that stepflow gives the agent, and `skills` the texts that its role preloads. The prompt
 * holds no task, id or date, and no absolute path but a skill's or a plugin's. So agents of one role share the
 * provider's cached prefix across runs, worktrees and clones.
 */
export function systemPrompt(context: TaskContext<AgentCall>, role: Role, tools: string[], skills: string[]): string {
  const { setup } = context.run;
  const { id, call } = context.task;
  // Nothing about the project or this machine goes to a remote agent.
  if (role.remote) return [role.prompt, call.schema && answerInstructions(call, [])].filter(Boolean).join("\n\n");
  const isMain = id === MAIN;
  // A subagent inherits these lists as absolute paths.
  const listed = (paths: string[]): string =>
    paths.map((path) => (isAbsolute(path) ? relative(context.workspace.cwd, path) || "." : path)).join(", ");
  const place = [
    !isMain && situationOf(call, tools),
    environmentOf(context),
    call.readOnly?.length && `You cannot change ${listed(call.readOnly)}.`,
    !call.writable &&
      onlyReads(role) &&
      tools.includes("run_command") &&
      "Your commands cannot change the project's files, apart from those that git ignores.",
    call.writable &&
      (call.writable.length > 0 ? `You can write only in ${listed(call.writable)}.` : "You cannot change any file."),
  ];
  return [
    role.prompt,
    place.filter(Boolean).join(" "),
    !isMain && answerInstructions(call, tools),
    (tools.includes("subagent") || tools.includes("workflow")) && rolesText(setup.roles),
    tools.includes("skill") && skillsText(setup),
    ...skills,
    setup.instructions && `# The project's instructions\n\n${setup.instructions}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}
