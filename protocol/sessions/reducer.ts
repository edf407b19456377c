import type { RunEventBody } from "../runs/events.js";
import type { Usage } from "../work/usage.js";
import { closeChannel, endStep, notifyParent, openChannel, reply, stopTasks } from "./channel-reducer.js";
import { findStep, hasEnded, MAIN, USER, unfinishedTasks } from "./channels.js";
import { emptyState, type SessionState } from "./state.js";
import type { Notification } from "./turns.js";

const REMEMBERED_REQUESTS = 64;

type Event = RunEventBody & { at: number };

function cancel(state: SessionState, all: boolean): void {
  // If a message is still queued, the user means to cancel that message and not the previous turn.
  if (!all && !state.activation && state.queue.shift()) return;
  const channels = state.channels.filter(
    ({ turn, parent, isAwaited }) => all || (isAwaited && parent === MAIN) || turn === state.turn?.id,
  );
  // The main agent learns with the next message what these channels had finished, so that it does not redo that.
  for (const channel of channels.filter((one) => !hasEnded(one)))
    Object.assign(channel, { staysOpen: false, isByUser: true, isAwaited: false });
  stopTasks(state, [MAIN, ...channels.flatMap(unfinishedTasks)], USER);
  for (const notification of state.notifications) notification.wakes = false;
  if (all) state.queue = [];
}

function applyRequest(state: SessionState, { key, from, request, at }: Extract<Event, { type: "request" }>): void {
  const own = findStep(state.channels, from);
  switch (request.kind) {
    case "open":
      return openChannel(state, request.channel, from);
    case "reply":
      return reply(state, from, key, request);
    case "stop": {
      stopTasks(state, request.tasks, from);
      const channel = state.channels.find(({ id }) => id === request.closes);
      if (channel) channel.staysOpen = false;
      if (channel && hasEnded(channel)) closeChannel(state, channel);
      return;
    }
    case "question":
      if (!own) return;
      own.step.question = request.text;
      return notifyParent(state, own.channel, { kind: "question", task: from, text: request.text }, true);
    case "watch": {
      const step = findStep(state.channels, request.task)?.step;
      if (step) step.watch = request.watch && { ...request.watch, reportedAt: step.watch?.reportedAt };
      return;
    }
    case "matches": {
      if (!own?.step.watch) return;
      const { matches, offset } = request;
      const { pattern, eventsLeft } = own.step.watch;
      own.step.watch = matches.last ? undefined : { pattern, eventsLeft: eventsLeft - 1, offset, reportedAt: at };
      return notifyParent(state, own.channel, { kind: "matches", task: from, label: own.step.label, matches }, true);
    }
    case "say": {
      const { message } = request;
      state.queue.push({ id: key, message: state.isUltraloopOn ? { ...message, authority: "ultraloop" } : message });
      return;
    }
    case "inform":
      state.notifications.push({ kind: "action", action: request.action, wakes: false });
      return;
    case "cancel":
      return cancel(state, request.all ?? false);
    case "ultraloop":
      state.isUltraloopOn = request.isOn;
      return;
    case "budget":
      if (state.turn) state.turn.budget = request.budget;
  }
}

function beginActivation(state: SessionState, id: string, spentBefore: Usage): void {
  const message = state.queue[0]?.id === id ? state.queue.shift()?.message : undefined;
  if (message) state.turn = { id, authority: message.authority, budget: message.budget, spentBefore, wakes: 0 };
  else if (state.turn) state.turn.wakes++;
  if (message?.channel) openChannel(state, message.channel, USER);
  else state.activation = { id, message, notifications: message?.compact ? [] : state.notifications.splice(0) };
}

function reduce(state: SessionState, event: Event): void {
  if (event.type === "run.started") {
    Object.assign(state, emptyState());
  } else if (event.type === "request") {
    if (event.from !== USER) state.responses[event.from] = { refusal: event.refusal };
    else if (event.key !== "") state.recentRequests = [...state.recentRequests, event.key].slice(-REMEMBERED_REQUESTS);
    if (event.refusal === undefined) applyRequest(state, event);
  } else if (event.type === "stint.started") {
    beginActivation(state, event.stint, event.spent);
  } else if (event.type === "channel.closed") {
    const channel = state.channels.find(({ id }) => id === event.channel);
    if (channel) closeChannel(state, channel);
  } else if (event.type === "task.ended") {
    const { task, state: ending, usage, error, exitCode, result, matches, at } = event;
    if (task === MAIN) state.activation = undefined;
    else endStep(state, task, { state: ending, usage, error, exitCode, result, matches }, at);
    Reflect.deleteProperty(state.stopping, task);
    Reflect.deleteProperty(state.responses, task);
  }
}

/**
 * Updates `state` with one event, without modifying the event. Returns the notification that the event raised, if any.
 */
export function applyEvent(state: SessionState, event: Event): Notification | undefined {
  const before = new Set(state.notifications);
  reduce(state, event);
  const newest = state.notifications.at(-1);
  return newest && !before.has(newest) ? newest : undefined;
}

export function stateAfter(events: Iterable<Event>): SessionState {
  const state = emptyState();
  for (const event of events) reduce(state, event);
  return state;
}
