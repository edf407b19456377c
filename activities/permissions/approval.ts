import { resolve } from "node:path";
import { digest } from "../../protocol/digest.js";
import type { RunContext } from "../run-context.js";
import type { TaskContext } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";
import { Guard, Refusal } from "./guard.js";

export function guardFor({ run: { setup, folder, worktrees }, task: { call }, workspace }: TaskContext): Guard {
  const { readOnly, writable } = call.kind === "agent" ? call : {};
  return new Guard(setup.permissions, {
    workspace: workspace.cwd,
    projectRoot: folder.projectRoot,
    // A session may also read the records of the runs that it starts.
    runFolder: folder.isSession ? resolve(folder.path, "../..") : folder.path,
    worktrees: worktrees.folder,
    readOnly,
    writable,
  });
}

interface Request {
  /** The action's position in its task's transcript. An approval covers only that action. */
  position: string;
  /** What the task wants to do, in full, since it is what the person approves. */
  action: string;
}

/**
 * Calls `act`, which must check with the guard before it has any effect. If the action needs approval, the task is
 * suspended until a person decides. Rejects with a {@link Refusal} if the rules or the person deny it.
 */
export async function withApproval<T>(
  { run, task }: TaskContext,
  guard: Guard,
  { position, action }: Request,
  act: (guard: Guard) => T | Promise<T>,
): Promise<T> {
  try {
    return await act(guard);
  } catch (error) {
    if (!(error instanceof Refusal) || !error.needsApproval) throw error;
    const id = digest(`${run.folder.runId}/${task.id}/${position}`, 8);
    const decision = run.controlMessages.decisionOn(id);
    if (decision?.kind === "approve") return act(guard.approved());
    if (decision) throw new Refusal(`a person denied it${decision.text && ` ("${decision.text}")`}`, false);
    if (run.setup.permissions.onApproval === "deny") throw error;
    throw new Suspension({ reason: "approval", id, text: `${action}\nIt needs approval because ${error.message}.` });
  }
}

/** Warns the user of a refusal, and returns the message for the agent. */
export async function reportRefusal({ writer }: RunContext, tool: string, refusal: Refusal): Promise<string> {
  await writer.warn(`Refused an agent's ${tool}: ${refusal.explanation}`);
  const verdict = refusal.needsApproval ? "Refused, because it needs a person's approval" : "Denied";
  return `${verdict}: ${refusal.message}. Do not work around this. Do without it, and say so in your answer.`;
}
