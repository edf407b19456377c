import { type Channel, findStep, isActive } from "./channels.js";
import { type FollowUp, MAX_WAKES, type Message, type Notification, type Turn } from "./turns.js";

/**
 * A session's state, computed from its events. The workflow, the tools and the viewers each keep a copy. A run has this
 * state too, for the channels of agents that delegate.
 */
export interface SessionState {
  /** The open channels, and the most recently closed ones. */
  channels: Channel[];
  /** The tasks that were told to stop and have not yet ended, each with who told it. */
  stopping: Record<string, string>;
  /** The response to each task's latest request. */
  responses: Record<string, { refusal?: string; answer?: string }>;
  /** The ids of the user's latest requests, so that a late signal cannot apply one twice. */
  recentRequests: string[];
  isUltraloopOn: boolean;
  /** Messages that wait for their turn. */
  queue: { id: string; message: Message }[];
  /** Notifications that the main agent has not received yet. */
  notifications: Notification[];
  turn?: Turn;
  /** What the main agent is working on. */
  activation?: FollowUp;
}

export function emptyState(): SessionState {
  return {
    channels: [],
    stopping: {},
    responses: {},
    recentRequests: [],
    isUltraloopOn: false,
    queue: [],
    notifications: [],
  };
}

/** Whether the task is still blocked on its latest request: for an answer, a channel's end or a task to stop. */
export function mustWait({ channels, stopping }: SessionState, task: string): boolean {
  return (
    findStep(channels, task)?.step.question !== undefined ||
    channels.some(({ parent, isAwaited }) => parent === task && isAwaited) ||
    Object.values(stopping).includes(task)
  );
}

/** The id of the main agent's next activation, if one is due: for the next message, or else for notifications. */
export function nextActivation({ activation, queue, turn, notifications }: SessionState): string | undefined {
  if (activation) return undefined;
  const isWoken = turn && turn.wakes < MAX_WAKES && notifications.some(({ wakes }) => wakes);
  return queue[0]?.id ?? (isWoken ? `${turn.id}/${turn.wakes + 1}` : undefined);
}

/** Whether the turn has no more work in progress or due. Without `turn`, the same for the entire session. */
export function isSettled(state: SessionState, turn?: string): boolean {
  const isOurs = (other: string | undefined): boolean => turn === undefined || other === turn;
  if (isOurs(state.turn?.id) && (state.activation || (state.queue.length === 0 && nextActivation(state)))) return false;
  return (
    Object.keys(state.stopping).length === 0 &&
    !state.queue.some(({ id }) => isOurs(id)) &&
    !state.channels.some((channel) => isOurs(channel.turn) && isActive(channel))
  );
}

/** A session with no work and no deadline needs no worker. */
export function isIdle(state: SessionState): boolean {
  return isSettled(state) && !state.channels.some(({ idleSince }) => idleSince !== undefined);
}

/** The run that the main agent waits for. */
export function awaitedRun({ channels }: SessionState): string | undefined {
  const steps = channels.flatMap((channel) => channel.steps);
  return steps.flatMap(({ call, end }) => (call.kind === "run" && !end ? [call.runId] : []))[0];
}
