import { changesBy } from "../../project/records/changes.js";
import { readReport, readStatus } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { UsageError } from "../../protocol/errors.js";
import { isRequest } from "../../protocol/runs/control.js";
import type { RefusedAction } from "../../protocol/runs/events.js";
import { type Failure, RunProgress, type TaskProgress } from "../../protocol/runs/progress.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import { MAIN, USER } from "../../protocol/sessions/channels.js";
import { applyEvent } from "../../protocol/sessions/reducer.js";
import type { TurnReport } from "../../protocol/sessions/report.js";
import { emptyState, isSettled, type SessionState } from "../../protocol/sessions/state.js";
import { MAX_WAKES, type Message } from "../../protocol/sessions/turns.js";
import { headline } from "../../protocol/text.js";
import { changedPaths } from "../../protocol/work/changes.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { NO_USAGE, sumUsage, type Usage, usageSince } from "../../protocol/work/usage.js";

export interface Turn {
  id: string;
  message: Message;
}

/** Every message that the session was given, the oldest first. */
export function readTurns(folder: RunFolder): Turn[] {
  const requests = folder.controls().read().filter(isRequest);
  return requests.flatMap(({ id, request }) => (request.kind === "say" ? [{ id, message: request.message }] : []));
}

export function latestTurn(folder: RunFolder): Turn {
  const turn = readTurns(folder).at(-1);
  if (turn) return turn;
  throw new UsageError(`${folder.runId} has had no message. Give it one: stepflow chat --session ${folder.runId}`);
}

/** One submission of a task. A task can be submitted again, and its usage is cumulative, hence `spentBefore`. */
interface Activation {
  task: TaskProgress;
  spentBefore: Usage;
}

/** Without `turn`, the activations are those of the entire session. */
function replay(
  folder: RunFolder,
  turn?: string,
): { state: SessionState; activations: Activation[]; isServed: boolean; refusals: RefusedAction[] } {
  const [state, progress] = [emptyState(), new RunProgress()];
  const activations: Activation[] = [];
  const refusals: RefusedAction[] = [];
  let isServed = false;
  for (const event of folder.events().entries) {
    applyEvent(state, event);
    progress.apply(event);
    isServed ||= event.type === "request" && event.key === turn;
    const task =
      event.type === "task.submitted" && (turn === undefined || event.turn === turn) && progress.tasks.get(event.task);
    if (event.type === "warning" && event.refusal && progress.tasks.get(event.refusal.task)?.turn === turn)
      refusals.push(event.refusal);
    if (task) activations.push({ task, spentBefore: progress.spending.get(task.id) ?? NO_USAGE });
  }
  return { state, activations, isServed, refusals };
}

/** The unanswered questions and unread notifications that remain when a turn is over. */
function unresolvedFailures({ channels, notifications, turn: present }: SessionState, turn: string): Failure[] {
  const steps = channels.flatMap((channel) => (channel.turn === turn ? channel.steps : []));
  const unanswered = steps.flatMap(({ task, label, question }) =>
    question === undefined ? [] : [{ task, label, error: `Its question has no answer: ${headline(question, 300)}` }],
  );
  const isUnread = present?.id === turn && notifications.some(({ wakes }) => wakes);
  const error = `It was woken ${MAX_WAKES} times, which is the limit, and has notifications left. The next message brings them.`;
  return [...unanswered, ...(isUnread ? [{ task: MAIN, label: "main agent", error }] : [])];
}

/** Reads the answer from the transcript, because events hold only the start of a long answer. */
function answerOf(folder: RunFolder, { id, state }: TaskProgress, turn: string): string | null {
  const end = folder
    .transcript(id)
    .findLast((entry) => entry.kind === "end" && (id !== MAIN || entry.followUp?.split("/")[0] === turn));
  const json = state === "completed" && end?.kind === "end" ? end.outcome.json : undefined;
  return json === undefined ? null : (JSON.parse(json) as string);
}

function endStatus(answerer: TaskProgress | undefined, tasks: TaskProgress[], failures: Failure[]): RunStatus {
  if (!answerer || answerer.state === "canceled") return "stopped";
  if (answerer.state !== "completed") return "failed";
  const isCutShort = tasks.some(({ parent, stoppedBy }) => parent === MAIN && stoppedBy === USER);
  return failures.length > 0 || isCutShort ? "partial" : "completed";
}

/** What a task has spent in all of its activations so far. */
function spentBy(folder: RunFolder, state: SessionState, { id, kind, label, endedAt, usage }: TaskProgress): Usage {
  const call = state.channels.find((channel) => channel.id === id)?.steps[0]?.call;
  if (endedAt !== undefined) return usage;
  if (kind !== "run" || call?.kind !== "run" || !folder.runBeside(label).exists())
    return usageOf(folder.transcript(id));
  return usageSince(call.spentBefore, readReport(folder.runBeside(label)).usage);
}

export interface Spending {
  task: TaskProgress;
  usage: Usage;
}

/** What each task has spent from the first of these activations to the last. */
function spendingOf(folder: RunFolder, state: SessionState, activations: Activation[]): Spending[] {
  const byTask = new Map<string, Activation>();
  for (const { task, spentBefore } of activations)
    byTask.set(task.id, { task, spentBefore: byTask.get(task.id)?.spentBefore ?? spentBefore });
  return [...byTask.values()].map(({ task, spentBefore }) => ({
    task,
    usage: usageSince(spentBefore, spentBy(folder, state, task)),
  }));
}

/** What each task has spent in the turn, or without one, in the session. Work in progress counts too. */
export function readSpending(folder: RunFolder, turn?: Turn): Spending[] {
  const { state, activations } = replay(folder, turn?.id);
  return spendingOf(folder, state, activations);
}

export function readTurnReport(folder: RunFolder, { id, message }: Turn): TurnReport {
  const liveStatus = readStatus(folder);
  const { state, activations, isServed, refusals } = replay(folder, id);
  const isOver = isServed && isSettled(state, id);
  // Only the latest attempt at a run, and a subagent's latest answer, count.
  const tasks = [
    ...new Map(activations.map(({ task }) => [task.kind === "run" ? task.label : task.id, task])).values(),
  ];
  const runs = tasks.flatMap(({ kind, label }) =>
    kind === "run" && folder.runBeside(label).exists() ? [readReport(folder.runBeside(label))] : [],
  );
  const subagents = tasks.filter((task) => task.kind === "agent" && task.id !== MAIN);
  const count = (key: keyof RunReport["agents"], states: string[] | "all"): number =>
    subagents.filter((task) => states === "all" || states.includes(task.state)).length +
    runs.reduce((sum, { agents }) => sum + agents[key], 0);
  const failures = [
    ...tasks.flatMap(({ id: task, label, error }) => (error === undefined ? [] : [{ task, label, error }])),
    ...(isOver ? unresolvedFailures(state, id) : []),
  ];
  const answerer = tasks.find((task) => task.id === (message.channel?.id ?? MAIN));
  return {
    sessionId: folder.runId,
    runId: runs.at(-1)?.runId ?? null,
    runs: runs.map(({ runId }) => runId),
    status: isOver ? endStatus(answerer, tasks, failures) : liveStatus,
    value: isOver && answerer ? answerOf(folder, answerer, id) : null,
    usage: sumUsage(spendingOf(folder, state, activations).map(({ usage }) => usage)),
    agents: {
      total: count("total", "all"),
      completed: count("completed", ["completed"]),
      failed: count("failed", ["failed", "rejected"]),
      reused: count("reused", []),
    },
    failures,
    refusals: [...refusals, ...runs.flatMap((run) => run.refusals)],
    changes: changedPaths(changesBy([folder, ...runs.map(({ runId }) => folder.runBeside(runId))], { turn: id })),
    paused: isOver ? undefined : folder.manifest().paused,
  };
}
