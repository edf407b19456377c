// The hooks for an agent's start and stop. The main agent has SessionStart and Stop, and every other the Subagent events.
import { MAIN } from "../../protocol/sessions/channels.js";
import { claudeNameOf } from "../../protocol/setup/role-names.js";
import { failedWith } from "../../protocol/work/calls.js";
import { textOf } from "../../protocol/work/transcript.js";
import type { NextAction } from "../agent/next-action.js";
import type { OutcomeWithoutUsage } from "../tasks/context.js";
import { type HookContext, hooksFor, runHooks } from "./run.js";
import type { Verdict } from "./verdict.js";

/** As in Claude Code. */
const MAX_CONTINUATIONS = 8;

export function haltedBy(reason: string): OutcomeWithoutUsage {
  return failedWith("error", `A hook stopped the agent: ${reason}`);
}

function namesOf({ role }: HookContext): string[] {
  return [role.name, claudeNameOf(role)];
}

/** Call it whenever the agent continues. The hooks run once, unless they have stopped the agent. */
export function runStartHooks(context: HookContext): Promise<Verdict> {
  const { task, transcript } = context;
  const isMain = task.id === MAIN;
  const hooks = isMain
    ? hooksFor(context, "SessionStart", ["startup"])
    : hooksFor(context, "SubagentStart", namesOf(context));
  const { conversation, openedAt } = transcript;
  const firstReply = conversation.findIndex(({ kind }) => kind === "reply");
  const failures = conversation
    .slice(0, firstReply === -1 ? undefined : firstReply)
    .filter(({ kind }) => kind === "end");
  return runHooks(context, hooks, `${openedAt}.${failures.length}`, isMain ? { source: "startup" } : {});
}

/** Lets the hooks accept the agent's answer, or send the agent back to work. */
export async function runStopHooks(context: HookContext, result: OutcomeWithoutUsage): Promise<NextAction> {
  const { run, task, transcript } = context;
  const isMain = task.id === MAIN;
  const hooks = isMain ? hooksFor(context, "Stop") : hooksFor(context, "SubagentStop", namesOf(context));
  const reply = transcript.steps.findLast((entry) => entry.kind === "reply");
  if (hooks.length === 0 || result.kind !== "completed" || !reply) return { kind: "finish", result };
  const continuations = transcript.sinceLastPrompt.filter(
    (entry) => entry.kind === "note" && entry.reason === "hook",
  ).length;
  const verdict = await runHooks(context, hooks, `${transcript.entries.lastIndexOf(reply)}`, {
    stop_hook_active: continuations > 0,
    last_assistant_message: textOf(reply) || result.json,
    ...(!isMain && { agent_transcript_path: run.folder.transcriptPath(task.id) }),
  });
  if (verdict.halt) return { kind: "finish", result: haltedBy(verdict.halt) };
  const objection = verdict.decision === "block" ? (verdict.reason ?? "It gave no reason.") : undefined;
  const feedback = [objection, verdict.context].filter(Boolean).join("\n");
  if (feedback && continuations < MAX_CONTINUATIONS)
    return {
      kind: "note",
      reason: "hook",
      text: `One of the user's hooks has not let you finish yet. Act on this, and then give your whole answer again:\n${feedback}`,
    };
  const partial =
    objection && `A hook still objects to the agent's answer after ${MAX_CONTINUATIONS} more attempts: ${objection}`;
  return { kind: "finish", result: { ...result, partial: result.partial ?? partial } };
}
