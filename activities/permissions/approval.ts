import { resolve } from "node:path";
import { digest } from "../../protocol/digest.js";
import { onlyReads, type Role } from "../../protocol/setup/roles.js";
import type { FileReader, RunContext } from "../run-context.js";
import { authorOf } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";
import type { FileScope } from "./file-limits.js";
import { Guard } from "./guard.js";
import { Refusal } from "./refusal.js";

/** The part of a guard's scope that all of a run's tasks share. */
export function runScope({ setup, folder }: Pick<FileReader, "setup" | "folder">, workspace: string): FileScope {
  const { projectRoot } = folder;
  // A session may also read the records of the runs that it starts.
  const runFolder = folder.isSession ? resolve(folder.path, "../..") : folder.path;
  return { workspace, projectRoot, directory: setup.directory, runFolder };
}

/** The rules that a person has granted with "always allow". They are stored with the approvals. */
export function grantedRules({ setup, controlMessages }: RunContext): string[] {
  const own = controlMessages.read().flatMap((message) => (message.kind === "approve" ? (message.rule ?? []) : []));
  return [...(setup.permissions.granted ?? []), ...own];
}

export function guardFor({ run, task: { call }, workspace, role }: TaskContext & { role?: Role }): Guard {
  const { readOnly, writable } = call.kind === "agent" ? call : {};
  return new Guard(run.setup.permissions, {
    ...runScope(run, workspace.cwd),
    worktrees: run.worktrees.folder,
    worktreeKeys: workspace.keys,
    readable: run.readableFolders,
    readOnly,
    writable,
    onlyReads: role && onlyReads(role),
    isGranted: (rule) => grantedRules(run).includes(rule),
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
    const { rule, message } = error;
    throw new Suspension({
      reason: "approval",
      id,
      text: `${action}\nIt needs approval because ${message}.`,
      always: rule === undefined ? undefined : { rule, scope: run.folder.isSession ? "session" : "run" },
    });
  }
}

/** Lists a refusal in the run's report, and warns the user of it. */
export function recordRefusal({ run, task }: TaskContext, action: string, reason: string): Promise<void> {
  const text = `Refused ${task.call.kind === "job" ? "a job" : `an agent's ${action}`}: ${reason}`;
  const refusal = { task: task.id, label: task.options.label ?? "", action, reason };
  // A session's agent keeps its id from one turn to the next.
  return run.writer.emit(`refusal/${task.id}/${authorOf({ run, task }).turn}/${text}`, {
    type: "warning",
    text,
    refusal,
  });
}

/** Records a refusal, and returns the message for the agent. */
export async function reportRefusal(context: TaskContext, tool: string, refusal: Refusal): Promise<string> {
  await recordRefusal(context, tool, refusal.explanation);
  const verdict = refusal.needsApproval ? "Refused, because it needs a person's approval" : "Denied";
  return `${verdict}: ${refusal.message}. Do not work around this. Do without it, and say so in your answer.`;
}
