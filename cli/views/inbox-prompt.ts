import { MAIN } from "../../protocol/sessions/channels.js";
import { headline } from "../../protocol/text.js";
import { questionTerms } from "../../protocol/wording/inbox.js";
import { grantText, type InboxPrompt } from "../inbox-prompt.js";
import { bold, caution, plain, type TextStyle, wrap } from "./style.js";

/** The current inbox item, in full, in a box. `label` is the label of the task that asks. */
export function inboxPromptLines({ item, more }: InboxPrompt, label: string | undefined, width: number): string[] {
  if (!item) return [];
  const { kind, task, text, always, remote, choices = [] } = item;
  const boxed = (line: string, style: TextStyle): string[] => wrap(line, width, style, caution("│ "), caution("│ "));
  const asker = task === MAIN ? "The main agent" : `"${headline(label ?? "", 40)}"`;
  const questioner = remote ? `The remote agent of ${asker}` : "The script";
  const how = kind === "question" ? "Type your answer." : "Type y to approve, or n to deny, with a reason if you like.";
  return [
    ...boxed(kind === "question" ? `${questioner} asks:` : `${asker} needs your approval to`, bold),
    ...boxed([text, ...choices.map((choice, index) => `${index + 1}. ${choice}`)].join("\n"), plain),
    ...questionTerms(item).flatMap((line) => boxed(line, plain)),
    ...boxed(more > 0 ? `${how} ${more} more waiting.` : how, caution),
    ...(always ? boxed(`Type a to always allow ${grantText(always)}.`, caution) : []),
  ];
}
