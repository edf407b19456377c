// Asks the user about an inbox item through the MCP client's own dialog, which the client's model cannot see.
import { type InputRequest, inputRequired, inputResponse } from "@modelcontextprotocol/server";
import type { Decision, InboxEntry } from "../../protocol/runs/control.js";
import { printable } from "../terminal.js";

export function formFor({ kind, text, choices, label, runId }: InboxEntry): InputRequest {
  const asker = `"${label}" in stepflow's run ${runId}`;
  if (kind === "question") {
    const answer = { type: "string", title: "Answer", ...(choices && { enum: choices }) } as const;
    return inputRequired.elicit({
      message: printable(`${asker} asks:\n${text}`),
      requestedSchema: { type: "object", properties: { answer }, required: ["answer"] },
    });
  }
  return inputRequired.elicit({
    message: printable(`${asker} wants to ${text}`),
    // Some clients accept a form that has no required field without showing it.
    requestedSchema: {
      type: "object",
      properties: { approve: { type: "boolean", title: "Allow it" } },
      required: ["approve"],
    },
  });
}

/** Returns `undefined` if the user dismissed the form. */
export function decisionOn(
  { id: item, kind }: InboxEntry,
  responses: Record<string, unknown> | undefined,
): Omit<Decision, "id" | "pass"> | undefined {
  const response = inputResponse(responses, item);
  if (response.kind !== "elicit" || response.action === "cancel") return undefined;
  const { approve, answer } =
    response.action === "accept" ? (response.content ?? {}) : { approve: false, answer: null };
  if (kind === "question") return typeof answer === "string" ? { kind: "answer", item, text: answer } : undefined;
  return typeof approve === "boolean" ? { kind: approve ? "approve" : "deny", item, text: "" } : undefined;
}
