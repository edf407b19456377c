import { withAttachment } from "../../protocol/sessions/markup.js";
import type { Message } from "../../protocol/sessions/turns.js";
import type { Session } from "./session.js";
import type { Turn } from "./turn-report.js";

export interface HeadlessOptions {
  ultraloop?: boolean;
  /** The role that gets the message as its task, in the main agent's place. */
  agent?: string;
}

/** Begins a turn outside the chat, as `prompt`, `ultraloop` and `agent` do. */
export function beginHeadlessTurn(session: Session, message: Message, options: HeadlessOptions): Promise<Turn> {
  if (options.agent !== undefined) return session.assign(options.agent, message, withAttachment(message));
  return session.say({ ...message, isHeadless: true, authority: options.ultraloop ? "ultraloop" : message.authority });
}
