import { resolve } from "node:path";
import { digest } from "../../protocol/digest.js";
import type { RunContext } from "../run-context.js";
import type { TaskContext } from "../tasks/task.js";
import { Suspension } from "../tasks/task-control.js";
import { Guard, Refusal } from "./guard.js";

export function guardFor({ run: { setup, folder, worktrees }, task: { call }, workspace }: TaskContext): Guard {
  const { readOnly, writable } = call.kind === "agent" ? call : {};
  return new Guard(setup.permissions, {
    workspace: workspace.cwd,
    projectRoot: folder.projectRoot,
    // A session reads the results of its runs too.
    runFolder: folder.isSession ? resolve(folder.path, "../..") : folder.path,
    worktrees: worktrees.folder,
    readOnly,
    writable,
  });
}

interface Request {
  /** The action's place in its task's transcript. An approval holds for that one action alone. */
  position: string;
  /** What the task wants to do, in full, since it is what the person approves. */
  action: string;
}

/**
 * Does `act`, which consults the guard before it does anything. What needs a person suspends the task until one has
 * decided. It rejects with a {@link Refusal} if the rules or the person say no.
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
    const decision = run.controls.decisionOn(id);
    if (decision?.kind === "approve") return act(guard.approved());
    if (decision) throw new Refusal(`a person denied it${decision.text && ` ("${decision.text}")`}`, false);
    if (run.setup.permissions.onApproval === "deny") throw error;
    throw new Suspension({ reason: "approval", id, text: `${action}\nIt needs approval because ${error.message}.` });
  }
}

/** Warns the user, and gives what the agent is told. */
export async function reportRefusal({ writer }: RunContext, tool: string, refusal: Refusal): Promise<string> {
  await writer.warn(`Refused an agent's ${tool}: ${refusal.explanation}`);
  const verdict = refusal.needsApproval ? "Refused, because it needs a person's approval" : "Denied";
  return `${verdict}: ${refusal.message}. Do not work around this. Do without it, and say so in your answer.`;
}
