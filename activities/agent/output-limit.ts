import { CLI_PROVIDER } from "../../protocol/setup/models.js";
import { plural } from "../../protocol/text.js";
import { cutCallOf, type Reply, type TranscriptEntry, textOf } from "../../protocol/work/transcript.js";

export const TRUNCATED_CALL_ERROR =
  "Not run: your reply reached the output limit, which cut off this call. Do the work in smaller calls. For a large file, write its first part, and add the rest with edit_file.";

/** What the output limit can truncate, and after how many such replies in a row the agent fails. */
const TRUNCATIONS = {
  thinking: { maxReplies: 2, what: "spent all of its output on thinking", remedy: "Lower the agent's effort" },
  call: { maxReplies: 4, what: "was cut off in a tool call", remedy: "Ask for smaller pieces of work" },
  text: { maxReplies: 8, what: "was cut off in its answer", remedy: "Ask for a shorter answer" },
};

export function truncationOf(reply: Reply): keyof typeof TRUNCATIONS | undefined {
  if (reply.finish !== "length") return undefined;
  return cutCallOf(reply) ? "call" : textOf(reply).trim() === "" ? "thinking" : "text";
}

/** The agent's error, if the output limit has truncated too many of its replies in a row. */
export function outputLimitFailure(sinceLastPrompt: TranscriptEntry[], reply: Reply): string | undefined {
  const truncation = truncationOf(reply);
  if (!truncation) return undefined;
  const { maxReplies, what, remedy } = TRUNCATIONS[truncation];
  const replies = sinceLastPrompt.filter((entry) => entry.kind === "reply");
  const inARow = replies.slice(replies.findLastIndex((earlier) => !truncationOf(earlier)) + 1);
  if (inARow.filter((earlier) => truncationOf(earlier) === truncation).length < maxReplies) return undefined;
  const [provider] = reply.model.split("/");
  const setting = provider === CLI_PROVIDER ? "" : `, or raise max_output_tokens under [providers.${provider}]`;
  return `${reply.model} ${what} ${maxReplies} times, at the output limit of ${plural(reply.usage.outputTokens, "token")}. ${remedy}${setting}.`;
}
