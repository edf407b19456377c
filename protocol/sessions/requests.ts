import type { Budget } from "../work/budget.js";
import type { Matches } from "../work/calls.js";
import {
  type Channel,
  type ChannelPlan,
  findStep,
  hasEnded,
  hasSubagents,
  MAX_OPEN_CHANNELS,
  USER,
  type Watch,
} from "./channels.js";
import type { Message, UserAction } from "./turns.js";

/** What a task or a person asks of the workflow, which alone changes channels and turns. */
export type Request =
  | { kind: "open"; channel: ChannelPlan }
  /** Answers the task's question, or else gives it more to do. */
  | { kind: "reply"; task: string; text: string }
  | { kind: "stop"; tasks: string[]; closes?: string }
  | { kind: "question"; text: string }
  | { kind: "watch"; task: string; watch?: Watch }
  | { kind: "matches"; matches: Matches; offset: number }
  | { kind: "say"; message: Message }
  | { kind: "inform"; action: UserAction }
  /** Ends the current turn's work, or with `all`, all of the session's work. */
  | { kind: "cancel"; all?: boolean }
  | { kind: "ultraloop"; isOn: boolean }
  | { kind: "budget"; budget: Budget };

/** The key of the event that records a request. Once that is written, the request has been served. */
export function requestKey(id: string): string {
  return `request/${id}`;
}

function refuseChannel(channels: readonly Channel[], plan: ChannelPlan): string | undefined {
  const counts = (channel: ChannelPlan): boolean => channel.isBackground && hasSubagents(channel);
  const open = channels.filter((channel) => counts(channel) && !channel.isClosed);
  if (!counts(plan) || open.length < MAX_OPEN_CHANNELS) return undefined;
  const listed = open.map((channel) => `${channel.id} (${hasEnded(channel) ? "idle" : "working"})`).join(", ");
  return (
    `${MAX_OPEN_CHANNELS} channels are open, which is the limit: ${listed}. Close one with agent_send and the action ` +
    '"stop", run this in the foreground, or put several tasks on one channel with `tasks`.'
  );
}

function refuseReply(channels: readonly Channel[], from: string, task: string): string | undefined {
  const { channel, step } = findStep(channels, task) ?? {};
  if (!channel || !step) return `${task} ended too long ago to be given more. Start a new subagent.`;
  if (step.question !== undefined) return undefined;
  if (!step.end) return `${task} has just gone back to work. Send the message again.`;
  if (channel.mode !== "single")
    return `${task} has ended, and only a single subagent can be given more. Start a new one.`;
  if (channel.isClosed && channel.isBackground && from !== USER)
    return `The channel ${channel.id} is closed. Start a new subagent, and tell it what it needs to know.`;
  return undefined;
}

/** Why the request cannot be served, in words for whoever made it. */
export function refusalOf(channels: readonly Channel[], from: string, request: Request): string | undefined {
  if (request.kind === "open") return refuseChannel(channels, request.channel);
  if (request.kind === "reply") return refuseReply(channels, from, request.task);
  if (request.kind === "watch" && findStep(channels, request.task)?.step.end)
    return `The job ${request.task} has ended. Read its output with job_output.`;
  return undefined;
}
