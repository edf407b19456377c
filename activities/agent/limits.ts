// Applies the run's rules to an agent as a whole, and warns of the limits that will not hold for it.

import type { Permissions } from "../../protocol/setup/permissions.js";
import { claudeNameOf } from "../../protocol/setup/role-names.js";
import type { Role, ToolName } from "../../protocol/setup/roles.js";
import { rulesFor } from "../../protocol/setup/rules.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import { hooksFor } from "../hooks/run.js";
import { recordRefusal, withApproval } from "../permissions/approval.js";
import type { Guard } from "../permissions/guard.js";
import { Refusal } from "../permissions/refusal.js";
import { Sandbox } from "../sandbox/sandbox.js";
import type { TaskContext } from "../tasks/context.js";
import type { GrantedTools } from "../tools/grant.js";

type Context = TaskContext<AgentCall> & { role: Role; guard: Guard };

const WANTS_SEARCH = /\bweb[ _]?search|\bsearch (the (web|internet)|online)/i;

export function withoutDeniedTools(role: Role, { deny }: Permissions): Role {
  const isDenied = (tool: ToolName): boolean => rulesFor(tool, deny).some(({ pattern }) => pattern === undefined);
  return { ...role, tools: role.tools.filter((tool) => !isDenied(tool)) };
}

/** Returns why a rule such as `Agent(Explore)`, or one on a remote agent's address, keeps the agent from working. */
export async function roleRefusal(context: Context): Promise<string | undefined> {
  const { role, transcript, guard } = context;
  const { endpoint } = role.remote ?? {};
  const action = `start an agent in the role ${role.name}${endpoint ? `, at ${endpoint}` : ""}`;
  try {
    await withApproval(context, guard, { position: `${transcript.openedAt}`, action }, (judge) => {
      if (endpoint) judge.checkFetch(new URL(endpoint), "it hands work to a remote agent");
      judge.checkNamed("subagent", [role.name, claudeNameOf(role)]);
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await recordRefusal(context, "start", error.explanation);
    return `The role ${role.name} was not started: ${error.explanation}`;
  }
}

export async function warnOfGaps(context: Context, { noSearch }: GrantedTools, isCli: boolean): Promise<void> {
  const { run, role, task } = context;
  const { limits } = context.guard;
  if (!isCli) {
    const isNamed = role.source !== "built-in" && role.namesSearch;
    if (noSearch && (isNamed || WANTS_SEARCH.test(`${task.call.prompt} ${task.call.tools?.join(" ")}`)))
      await run.writer.warn(noSearch);
    if (role.tools.includes("run_command")) await new Sandbox(run, limits).program();
    return;
  }
  const gaps = [
    run.setup.permissions.sandbox?.mode === "strict" && "--sandbox strict does not hold for it",
    !(limits.rules.deny.read.isEmpty && limits.rules.deny.write.isEmpty) &&
      "deny rules for files hold only where it asks",
    hooksFor(context, "PreToolUse").length + hooksFor(context, "PostToolUse").length > 0 &&
      "stepflow runs no hooks for its tools",
  ];
  for (const gap of gaps) if (gap) await run.writer.warn(`A coding CLI runs its own tools, so ${gap}.`);
}
