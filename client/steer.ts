import { reviveWorker, sendControl } from "../control/worker.js";
import { listWorkers } from "../engine/workers.js";
import { cancelBatches } from "../project/batches/cancel.js";
import { EITHER, findRun, readCatalog } from "../project/records/catalog.js";
import { readInbox, runAwaitedBy } from "../project/records/report.js";
import { RunFolder } from "../project/records/run-folder.js";
import { cancelRemoteTasks } from "../project/remote-agents/cancel.js";
import { UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import type { ControlBody, Decision, InboxEntry, InboxItem } from "../protocol/runs/control.js";
import type { TaskProgress } from "../protocol/runs/progress.js";
import type { RunReport } from "../protocol/runs/run.js";
import { MAIN } from "../protocol/sessions/channels.js";
import type { Request } from "../protocol/sessions/requests.js";
import { shortId } from "../protocol/work/tasks.js";
import { findTask } from "./inspect.js";
import { requirePerson } from "./person.js";
import { openFolder } from "./runs/run.js";

/** Sends the control message, and notifies the user if it will take effect only after a `resume`. */
async function send(folder: RunFolder, message: ControlBody, notify: Notify): ReturnType<typeof sendControl> {
  const result = await sendControl(folder, message);
  if (result !== "stored" || folder.worker()) return result;
  // This shell's environment may not be the run's, so the run is not started from here.
  const state = folder.manifest().paused ? "paused" : (await reviveWorker(folder)) && "interrupted";
  const subject = folder.isSession ? "session" : "run";
  // The worker may have acted on the message, and then ended the run.
  if (state && !folder.manifest().ended)
    notify({
      kind: "info",
      text: `The ${subject} is ${state}, so this takes effect with: stepflow resume ${folder.runId}`,
    });
  return result;
}

/** The project's sessions and unfinished runs, and those of other projects that have a worker. */
function openRuns(cwd: string): RunFolder[] {
  const here = readCatalog(cwd, EITHER).runs.flatMap(({ folder, manifest }) => (manifest.ended ? [] : [folder]));
  const elsewhere = listWorkers().filter(({ runId }) => !here.some((folder) => folder.runId === runId));
  return [
    ...here.toReversed(),
    ...elsewhere.map(({ folder }) => new RunFolder(folder)).filter((folder) => folder.exists()),
  ];
}

/** The inbox of a session includes that of the run that it waits for. */
function inboxFolders(cwd: string, run: string | undefined): RunFolder[] {
  if (run === undefined) return openRuns(cwd);
  const folder = findRun(cwd, run, EITHER);
  const awaited = folder.isSession ? runAwaitedBy(folder) : undefined;
  return [folder, ...(awaited ? [awaited] : [])];
}

export function listInbox(cwd: string, run?: string): InboxEntry[] {
  return inboxFolders(cwd, run).flatMap(readInbox);
}

/** The choice that a person's answer names: by its text, in any letter case, or by its number. */
function choose({ choices }: InboxItem, answer: string): string {
  if (!choices) return answer;
  const text = answer.trim();
  const choice =
    choices.find((one) => one === text) ??
    choices.find((one) => one.toLowerCase() === text.toLowerCase()) ??
    choices[Number(text) - 1];
  if (choice === undefined) throw new UsageError(`The answer must be one of: ${choices.join(", ")}.`);
  return choice;
}

/** Answers, approves or denies the inbox item that an id or a unique prefix names, in one `run` or in any. */
export async function decide(
  cwd: string,
  { kind, item, text, rule, a2a, run }: Omit<Decision, "id" | "pass"> & { run?: string },
  notify: Notify,
): Promise<InboxEntry> {
  requirePerson(kind);
  const matches = inboxFolders(cwd, run).flatMap((folder) =>
    readInbox(folder).flatMap((entry) => (item !== "" && entry.id.startsWith(item) ? [{ folder, entry }] : [])),
  );
  const [only] = matches;
  if (!only) throw new UsageError(`Nothing waits under the id "${item}". \`stepflow inbox\` lists what does.`);
  if (matches.length > 1)
    throw new UsageError(`"${item}" fits ${matches.length} items of the inbox. Give more of the id.`);
  const { folder, entry } = only;
  if ((entry.kind === "question") !== (kind === "answer")) {
    throw new UsageError(
      entry.kind === "question"
        ? `${entry.id} is a question. Answer it with: stepflow answer ${entry.id} <text>`
        : `${entry.id} is a request for approval. Decide it with \`stepflow approve ${entry.id}\` or \`stepflow deny ${entry.id}\`.`,
    );
  }
  if (rule !== undefined && (kind !== "approve" || rule !== entry.always?.rule))
    throw new UsageError(`${entry.id} does not offer the rule ${rule}. Approve it once, or deny it.`);
  const decision = { kind, item: entry.id, text: choose(entry, text), rule, a2a };
  if ((await send(folder, decision, notify)) !== "duplicate") return entry;
  throw new UsageError(`${entry.id} has just been decided from another terminal.`);
}

export interface TaskCommand {
  kind: "send" | "skip" | "retry";
  run: string;
  task: string;
  text?: string;
}

/** Messages, skips or retries a task. A task that has ended can only be retried, which starts another pass. */
export async function steerTask(
  cwd: string,
  { kind, run, task: reference, text = "" }: TaskCommand,
  notify: Notify,
): Promise<TaskProgress & { runId: string }> {
  const folder = findRun(cwd, run, EITHER);
  const task = findTask(folder, reference);
  const hasEnded = task.endedAt !== undefined || folder.manifest().ended !== undefined;
  if (hasEnded && folder.isSession) {
    throw new UsageError(
      `"${task.label}" has already ended: ${task.state}. Go on from there with: stepflow chat --session ${folder.runId}`,
    );
  } else if (hasEnded && kind === "retry") {
    const { resumeFolder } = await import("./runs/resume.js");
    const rerun = task.state === "completed" && task.error === undefined ? [task.id] : [];
    await resumeFolder(folder, { cwd, rerun, onNotice: notify }, task.id);
  } else if (hasEnded) {
    throw new UsageError(
      `"${task.label}" has already ended: ${task.state}. To run it again: stepflow retry ${folder.runId} ${shortId(task.id)}`,
    );
  } else if (kind === "send" && (task.kind !== "agent" || text.trim() === "")) {
    throw new UsageError(
      task.kind === "agent"
        ? "The message is empty."
        : `"${task.label}" is a ${task.kind}, and only an agent takes messages.`,
    );
  } else if (kind === "skip" && folder.isSession) {
    const request: Request = task.id === MAIN ? { kind: "cancel" } : { kind: "stop", tasks: [task.id] };
    await send(folder, { kind: "request", request }, notify);
  } else {
    const result = await send(
      folder,
      kind === "send" ? { kind, task: task.id, text } : { kind, task: task.id },
      notify,
    );
    if (result === "too late")
      throw new UsageError(`"${task.label}" has just ended. To see how: stepflow show ${folder.runId}`);
  }
  return { ...task, runId: folder.runId };
}

/**
 * Pauses or stops a run, and passes on the warnings of that. Stopping a run that has ended cancels its open batches and
 * remote tasks.
 */
export async function haltRun(cwd: string, run: string, how: "pause" | "stop", notify: Notify): Promise<RunReport> {
  const folder = findRun(cwd, run);
  const warn = (text: string): void => notify({ kind: "warning", text });
  if (how === "stop" && folder.manifest().ended)
    await Promise.all([cancelBatches(folder, warn), cancelRemoteTasks(folder, warn)]);
  return passingOnWarnings(folder, notify, () => openFolder(folder)[how]());
}

/** Notifies the user of the warnings that are recorded during `work`. */
export async function passingOnWarnings<T>(
  folder: RunFolder,
  notify: Notify | undefined,
  work: () => Promise<T>,
): Promise<T> {
  const { end } = folder.events();
  const result = await work();
  for (const event of folder.events(end).entries)
    if (event.type === "warning") notify?.({ kind: "warning", text: event.text });
  return result;
}
