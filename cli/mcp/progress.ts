import type { ServerContext } from "@modelcontextprotocol/server";
import type { RunFeed } from "../../client/runs/feed.js";
import { headline, plural } from "../../protocol/text.js";
import { formatUsage, sumUsage, tokensOf } from "../../protocol/work/usage.js";
import { printable } from "../terminal.js";

/** Many clients time a tool call out after a minute without a notification. */
const HEARTBEAT_MS = 10_000;

/**
 * MCP requires an increasing progress number. A run's task count is not known in advance, so this counts notifications.
 */
let sent = 0;

function progressText({ id, progress }: RunFeed): string {
  const tasks = [...progress.tasks.values()];
  const ended = tasks.filter(({ endedAt }) => endedAt !== undefined).length;
  const phase = [...progress.phases].at(-1);
  const usage = sumUsage(progress.spending.values());
  const facts = [
    `${ended} of ${plural(tasks.length, "task")} ended`,
    tokensOf(usage) > 0 && formatUsage(usage),
    progress.inbox.size > 0 && `${progress.inbox.size} in \`stepflow inbox\``,
  ];
  return printable(`${id}${phase ? `, ${headline(phase, 60)}` : ""}: ${facts.filter(Boolean).join(", ")}`);
}

/**
 * Returns a function to call whenever the run may have progressed. It is a no-op unless the client asked for progress.
 */
export function progressReporter({ mcpReq }: ServerContext, feed: RunFeed): () => Promise<void> {
  const progressToken = mcpReq._meta?.progressToken;
  let last = { message: "", at: 0 };
  return async () => {
    if (progressToken === undefined) return;
    const message = progressText(feed);
    if (message === last.message && performance.now() - last.at < HEARTBEAT_MS) return;
    last = { message, at: performance.now() };
    await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: ++sent, message } });
  };
}
