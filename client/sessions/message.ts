import { UsageError } from "../../protocol/errors.js";
import type { Message } from "../../protocol/sessions/turns.js";
import { findSkill, type Skill } from "../../protocol/setup/skills.js";
import { parseBudget } from "../../protocol/work/budget.js";

export const MAX_MESSAGE_BYTES = 1024 * 1024;
export const TOO_LONG = "A message may have 1 MiB. Put the text into a file, and name that file in the message.";

/** Matches the keyword only as a separate word, not as part of a path, a file name or a longer word. */
const KEYWORD = /(?<![\p{L}\p{N}_]|[\p{L}\p{N}][-/.])ultra(loop|code)(?![\p{L}\p{N}_]|[-/.][\p{L}\p{N}])/iu;
/**
 * Guesses whether a message asks to delegate. The model decides that; this only suppresses the "unauthorized" warning.
 */
const REQUEST =
  /\b(delegat(e|ing)|sub-?agents?|fan out|(use|using|run|rerun|resume|write|start|spawn|launch|ask|have|with)( \S{1,40}){0,4} (agents?|workflows?))\b/i;
/** A budget such as +500k or +$5. The unit is required, so that "+1" is not read as a budget. */
const BUDGET = /(?<!\S)\+(\$\d{1,9}(\.\d{1,4})?|\d{1,9}(\.\d{1,4})?[km])(?=[.,;:!?]?(\s|$))/gi;

/** Parses the user's text for an authorization and a budget. The `attachment` can give neither. */
export function readMessage(text: string, attachment?: string): Message {
  if (text.trim() === "") throw new UsageError("The message is empty. Give it as an argument, or pipe it in.");
  if (Buffer.byteLength(text) + Buffer.byteLength(attachment ?? "") > MAX_MESSAGE_BYTES) throw new UsageError(TOO_LONG);
  const budget = text.match(BUDGET)?.at(-1);
  return {
    text,
    attachment,
    authority: KEYWORD.test(text) ? "ultraloop" : REQUEST.test(text) ? "request" : undefined,
    budget: budget === undefined ? undefined : parseBudget(budget, "A turn's budget"),
  };
}

/** The skill that a text such as `/deploy staging` invokes, if it invokes one. */
export function invokedSkill(text: string, skills: readonly Skill[] = []): Message["skill"] {
  const [, name, args = ""] = /^\/([^\s/]+)(?:\s+(.*))?$/s.exec(text.trim()) ?? [];
  const skill =
    name === undefined
      ? undefined
      : findSkill(
          skills.filter(({ onlyBy }) => onlyBy !== "model"),
          name,
        );
  return skill && { name: skill.name, args };
}
