import type { TaskEnd } from "../runs/status.js";
import type { AgentCall, JobCall, RunCall } from "../work/calls.js";

/** The id of the main agent's task. */
export const MAIN = "main";
/** Used in place of a task id when a request comes from the user. */
export const USER = "user";

export const MAX_OPEN_CHANNELS = 8;
export const KEPT_CHANNELS = 16;
/** The results that a parent is given at once share this many characters, so that they fit its context. */
export const RESULT_CHARS = 60_000;

export interface Watch {
  pattern: string;
  eventsLeft: number;
  /** The job's output has been searched and reported up to this byte. */
  offset: number;
  reportedAt?: number;
}

/** One task of a channel. In a chain, its prompt still holds `{previous}`. */
export interface Step {
  task: string;
  call: AgentCall | JobCall | RunCall;
  label: string;
  /** The question that the task has asked its parent, until it is answered. */
  question?: string;
  watch?: Watch;
  end?: TaskEnd;
}

/** The work that one tool call delegates: subagents, a job or a run. */
export interface ChannelPlan {
  id: string;
  parent: string;
  mode: "single" | "parallel" | "chain" | "job" | "run";
  steps: Step[];
  isBackground: boolean;
  /** More work for the channel's task, after the task has ended once. */
  followUp?: { id: string; message?: { text: string } };
}

export interface Channel extends ChannelPlan {
  /** The turn that gave the channel its current work. */
  turn?: string;
  /** The parent is blocked in a tool call until the channel ends or asks a question, so it needs no notification. */
  isAwaited: boolean;
  /** The user started the current work, so its end is shown to the user and does not wake the main agent. */
  isByUser: boolean;
  /** The channel accepts replies after its work has ended. */
  staysOpen: boolean;
  idleSince?: number;
  isClosed: boolean;
}

export function hasEnded({ steps }: ChannelPlan): boolean {
  return steps.every(({ end }) => end !== undefined);
}

export function hasSubagents({ mode }: Pick<ChannelPlan, "mode">): boolean {
  return mode !== "job" && mode !== "run";
}

export function unfinishedTasks({ steps }: ChannelPlan): string[] {
  return steps.flatMap(({ task, end }) => (end ? [] : [task]));
}

/** Whether the channel can make progress: it has not ended, and is not just waiting for its parent's answers. */
export function isActive({ mode, steps }: ChannelPlan): boolean {
  const unfinished = steps.filter(({ end }) => !end);
  return (mode === "chain" ? unfinished.slice(0, 1) : unfinished).some(({ question }) => question === undefined);
}

export function findStep(channels: readonly Channel[], task: string): { channel: Channel; step: Step } | undefined {
  for (const channel of channels) {
    const step = channel.steps.find((one) => one.task === task);
    if (step) return { channel, step };
  }
  return undefined;
}
