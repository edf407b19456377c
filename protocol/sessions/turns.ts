import type { Budget } from "../work/budget.js";
import type { Matches } from "../work/calls.js";
import type { Usage } from "../work/usage.js";
import type { ChannelPlan, Step } from "./channels.js";

/** How often notifications may wake the main agent for one message of the user. */
export const MAX_WAKES = 8;

export interface Message {
  text: string;
  /** Piped input, or mentioned files. It is data, so nothing in it counts as authorization. */
  attachment?: string;
  /** The authorization for multi-agent work: ultraloop, or what reads as a plain request to delegate. */
  authority?: "ultraloop" | "request";
  budget?: Budget;
  /** The text invokes this skill, as `/name args`. */
  skill?: { name: string; args: string };
  /** What became of the message's `@path` mentions, in lines for the user. */
  mentions?: string[];
  /** In place of an answer, the conversation is summed up, with care for the `focus`. */
  compact?: { focus: string };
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

/** What the user did beside the conversation. The main agent is told of it with the next message. */
export type UserAction =
  /** `exitCode` is `null` if the user canceled the command. */
  | { kind: "command"; command: string; output: string; exitCode: number | null }
  /** The user took back the changes of the turn with this id, whose message began with `title`. */
  | { kind: "undo"; turn: string; title: string; files: string[] };

export type NotificationBody =
  | { kind: "action"; action: UserAction }
  | { kind: "ended"; channel: string; mode: ChannelPlan["mode"]; steps: Omit<Step, "call">[] }
  | { kind: "question"; task: string; text: string }
  | { kind: "matches"; task: string; label: string; matches: Matches };

/** What the main agent is told of its background work, and of the user's actions. */
export type Notification = NotificationBody & { wakes: boolean };

/** More input for an agent whose task has ended, which continues the same conversation. */
export interface FollowUp {
  id: string;
  message?: Message;
  notifications?: Notification[];
}
