import type { InboxItem } from "../../protocol/runs/control.js";
import { indent } from "../../protocol/wording/format.js";

/** An inbox item and the commands that decide it. `asker` names the task that asks. */
export function inboxLines({ id, kind, text, choices }: InboxItem, asker: string): string[] {
  return [
    kind === "question" ? `Question ${id} (${asker})` : `Approval ${id} (${asker}) to`,
    indent(text, "  | "),
    ...(choices ?? []).map((choice, index) => indent(`${index + 1}. ${choice}`, "  | ")),
    kind === "question"
      ? `  stepflow answer ${id} <${choices ? "choice" : "text"}>`
      : `  stepflow approve ${id}, or stepflow deny ${id}`,
  ];
}
