import type { Budget } from "../work/budget.js";
import type { Matches } from "../work/calls.js";
import type { Usage } from "../work/usage.js";
import type { ChannelPlan, Step } from "./channels.js";

/** How often notifications may wake the main agent for one message of the user. */
export const MAX_WAKES = 8;

export interface Message {
  text: string;
  /** Piped input. It is data, so nothing in it counts as authorization. */
  attachment?: string;
  /** The authorization for multi-agent work: ultraloop, or what reads as a plain request to delegate. */
  authority?: "ultraloop" | "request";
  budget?: Budget;
  /** The text invokes this skill, as `/name args`. */
  skill?: { name: string; args: string };
  /** Nobody can reply to the answer. */
  isHeadless?: boolean;
  /** The user has named a role, which gets the task in the main agent's place. */
  channel?: ChannelPlan;
}

/** One message of the user, with everything that follows from it until the next. */
export interface Turn extends Pick<Message, "authority" | "budget"> {
  id: string;
  /** What the session had spent when the turn began. */
  spentBefore: Usage;
  wakes: number;
}

export type NotificationBody =
  | { kind: "ended"; channel: string; mode: ChannelPlan["mode"]; steps: Omit<Step, "call">[] }
  | { kind: "question"; task: string; text: string }
  | { kind: "matches"; task: string; label: string; matches: Matches };

/** What the main agent is told of its background work. */
export type Notification = NotificationBody & { wakes: boolean };

/** More input for an agent whose task has ended, which continues the same conversation. */
export interface FollowUp {
  id: string;
  message?: Message;
  notifications?: Notification[];
}
