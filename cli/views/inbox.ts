import type { InboxItem } from "../../protocol/runs/control.js";
import { indent } from "../../protocol/wording/format.js";
import { questionTerms } from "../../protocol/wording/inbox.js";

/** An inbox item and the commands that decide it. `asker` names the task that asks. */
export function inboxLines(item: InboxItem, asker: string): string[] {
  const { id, kind, text, choices } = item;
  return [
    kind === "question" ? `Question ${id} (${asker})` : `Approval ${id} (${asker}) to`,
    indent(text, "  | "),
    ...(choices ?? []).map((choice, index) => indent(`${index + 1}. ${choice}`, "  | ")),
    ...questionTerms(item).map((line) => `  ${line}`),
    kind === "question"
      ? `  stepflow answer ${id} <${choices ? "choice" : "text"}>`
      : `  stepflow approve ${id}, or stepflow deny ${id}`,
  ];
}
