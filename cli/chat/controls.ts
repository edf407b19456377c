import type { SelectItem } from "@earendil-works/pi-tui";
import type { Session } from "../../client/sessions/session.js";
import type { Block } from "./blocks.js";

/** What a command can do to the chat. */
export interface ChatControls {
  readonly session: Session;
  readonly focus: string;
  show(block: Block): void;
  focusOn(task: string): void;
  /** Sends the text to the main agent, with the files that it mentions. */
  say(text: string): Promise<void>;
  /** Lets the user choose one of the items. Resolves with its value, or with `undefined` if they choose none. */
  pick(title: string, items: SelectItem[], filter: string): Promise<string | undefined>;
  /** Shows another session in place of this one, whose work goes on. */
  switchTo(session: Session): Promise<void>;
  quit(): void;
}
