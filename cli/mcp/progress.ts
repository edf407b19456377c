import type { ServerContext } from "@modelcontextprotocol/server";
import type { RunFeed } from "../../client/runs/feed.js";
import { headline, plural } from "../../protocol/text.js";
import { formatUsage, sumUsage, tokensOf } from "../../protocol/work/usage.js";
import { printable } from "../terminal.js";

/** Many clients give a call up once they have heard nothing of it for a minute. */
const HEARTBEAT_MS = 10_000;

/** The protocol wants a number that rises each time, and a run's tasks are not known beforehand. */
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

/** Gives a function to call whenever the run may have moved. It does nothing unless the client has asked for progress. */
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
