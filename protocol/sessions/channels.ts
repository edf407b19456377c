import type { TaskEnd } from "../runs/events.js";
import type { AgentCall, JobCall, RunCall } from "../work/calls.js";
import type { FollowUp } from "./turns.js";

/** The main agent's task. */
export const MAIN = "main";
/** Stands in the place of a task for what a person asks. */
export const USER = "user";

export const MAX_OPEN_CHANNELS = 8;
export const KEPT_CHANNELS = 16;
/** The results that a parent is given at once share this many characters, so that they fit its context. */
export const RESULT_CHARS = 60_000;

export interface Watch {
  pattern: string;
  eventsLeft: number;
  /** The job's output has been reported on up to this byte. */
  offset: number;
  reportedAt?: number;
}

/** One task of a channel. In a chain, its prompt still holds `{previous}`. */
export interface Step {
  task: string;
  call: AgentCall | JobCall | RunCall;
  label: string;
  /** What it has asked its parent, and waits to be told. */
  question?: string;
  watch?: Watch;
  end?: TaskEnd;
}

/** What one tool call hands to others: subagents, a job or a run. */
export interface ChannelPlan {
  id: string;
  parent: string;
  mode: "single" | "parallel" | "chain" | "job" | "run";
  steps: Step[];
  isBackground: boolean;
  /** What its task goes on with, after an earlier end. */
  followUp?: FollowUp;
}

export interface Channel extends ChannelPlan {
  /** The turn that gave it its present work. */
  turn?: string;
  /** Its parent waits in a tool call for its end or a question, and so needs no notification. */
  isAwaited: boolean;
  /** Its present work is a person's doing, so its end is shown to them and does not wake the main agent. */
  isByUser: boolean;
  /** It takes replies after its work has ended. */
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

/** Whether it moves by itself: it has not ended, and does not only wait for its parent's answers. */
export function isAtWork({ mode, steps }: ChannelPlan): boolean {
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
