// stepflow cannot limit what a remote agent does. So a limit is refused if it protects something, and else warned of.
import type { AgentCall } from "../../protocol/work/calls.js";
import { type HookContext, hooksFor } from "../hooks/run.js";
import type { TaskContext } from "../tasks/context.js";

type Context = TaskContext<AgentCall> & HookContext;

/** Why the call cannot go to a remote agent, if it cannot. */
export function remoteMisuse({ task: { call }, role }: Context): string | undefined {
  const limits = [
    call.tools && !call.tools.includes("*") && "toolProfile",
    call.disallowedTools?.length && "disallowedTools",
    call.readOnly?.length && "readOnly",
    call.writable && "writable",
    call.isolated && "isolation",
    call.worktree !== undefined && !call.delegated && "worktree",
  ].filter(Boolean);
  if (limits.length === 0) return undefined;
  const fix = call.delegated
    ? "A subagent has its parent's limits, so use a local role."
    : "Leave that out, or use a local role.";
  return `The role ${role.name} is a remote agent, which stepflow cannot hold to ${limits.join(" or ")}. ${fix}`;
}

export async function warnOfRemoteGaps(context: Context): Promise<void> {
  const { run, task, role } = context;
  const { limits, permissions, economy } = run.setup;
  const gaps = [
    (task.call.model ?? task.call.effort) !== undefined && "the call's model and effort have no effect on it",
    task.call.worktree !== undefined && "it does not work in its parent's worktree",
    (limits.budget ?? run.writer.state.turn?.budget) && "what it spends does not count toward the budget",
    task.reuse && "its answers are not reused",
    economy && "--economy has no effect on it",
    permissions.sandbox?.mode === "strict" && "--sandbox strict does not hold for it",
    permissions.deny.length + (permissions.ask?.length ?? 0) > 0 && "deny and ask rules do not hold for what it does",
    hooksFor(context, "PreToolUse").length + hooksFor(context, "PostToolUse").length > 0 &&
      "stepflow runs no hooks for its tools",
  ];
  for (const gap of gaps) if (gap) await run.writer.warn(`The role ${role.name} is a remote agent, so ${gap}.`);
}
