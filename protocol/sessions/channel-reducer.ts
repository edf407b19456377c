import type { TaskEnd } from "../runs/status.js";
import {
  type Channel,
  type ChannelPlan,
  findStep,
  hasEnded,
  hasSubagents,
  KEPT_CHANNELS,
  MAIN,
  USER,
} from "./channels.js";
import type { SessionState } from "./state.js";
import type { NotificationBody } from "./turns.js";

export function openChannel(state: SessionState, plan: ChannelPlan, by: string): void {
  state.channels = state.channels.filter(({ id }) => id !== plan.id);
  state.channels.push({
    ...plan,
    steps: plan.steps.map((step) => ({ ...step })),
    turn: findStep(state.channels, by)?.channel.turn ?? state.turn?.id,
    isAwaited: by !== USER && !plan.isBackground,
    isByUser: by === USER,
    staysOpen: plan.mode === "single" && plan.isBackground,
    isClosed: false,
  });
}

/** Each parent keeps its newest `KEPT_CHANNELS` closed subagent channels, and as many for jobs and runs together. */
export function closeChannel(state: SessionState, channel: Channel): void {
  Object.assign(channel, { isClosed: true, staysOpen: false, idleSince: undefined });
  const others = state.channels.filter((other) => other !== channel);
  const forgotten = others
    .filter((other) => other.isClosed && other.parent === channel.parent)
    .filter((other) => hasSubagents(other) === hasSubagents(channel))
    .slice(0, 1 - KEPT_CHANNELS);
  state.channels = [...others.filter((other) => !forgotten.includes(other)), channel];
}

/** Queues a notification for the main agent, unless it awaits the channel and so gets the news as a tool result. */
export function notifyParent(
  state: SessionState,
  channel: Channel,
  notification: NotificationBody,
  wakes: boolean,
): void {
  if (!channel.isAwaited && channel.parent === MAIN) state.notifications.push({ ...notification, wakes });
  channel.isAwaited = false;
}

function forgetQuestion(state: SessionState, task: string): void {
  state.notifications = state.notifications.filter(
    (notification) => notification.kind !== "question" || notification.task !== task,
  );
}

export function reply(
  state: SessionState,
  by: string,
  id: string,
  { task, text }: { task: string; text: string },
): void {
  const { channel, step } = findStep(state.channels, task) ?? {};
  if (!channel || !step) return;
  if (step.question === undefined) {
    step.end = undefined;
    const followUp = { id, message: { text } };
    Object.assign(channel, { followUp, isByUser: by === USER, isClosed: false, idleSince: undefined });
  } else {
    step.question = undefined;
    state.responses[task] = { answer: text };
    forgetQuestion(state, task);
  }
  if (channel.parent === MAIN) channel.turn = state.turn?.id;
  channel.isAwaited =
    by === channel.parent && !channel.isBackground && channel.steps.every(({ question }) => question === undefined);
}

export function stopTasks(state: SessionState, tasks: readonly string[], by: string): void {
  for (const task of tasks) {
    const step = findStep(state.channels, task)?.step;
    if (task === MAIN ? state.activation : step && !step.end) state.stopping[task] ??= by;
  }
}

export function endStep(state: SessionState, task: string, end: TaskEnd, at: number): void {
  const { channel, step } = findStep(state.channels, task) ?? {};
  if (!channel || !step) return;
  const stoppedBy = state.stopping[task];
  Object.assign(step, { end, question: undefined });
  forgetQuestion(state, task);
  state.channels = state.channels.filter((other) => other.parent !== task || !other.isClosed);
  if (!hasEnded(channel)) return;
  const { id, mode } = channel;
  const steps = channel.steps.map(({ call: _call, ...rest }) => rest);
  // A parent that stopped the work itself is waiting in that tool call for it to end.
  channel.isAwaited ||= stoppedBy === channel.parent;
  notifyParent(
    state,
    channel,
    { kind: "ended", channel: id, mode, steps },
    !channel.isByUser && stoppedBy === undefined,
  );
  if (channel.staysOpen) channel.idleSince = at;
  else closeChannel(state, channel);
}
