import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  type InputRequiredResult,
  inputRequired,
  type ServerContext,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { RunFeed } from "../../client/runs/feed.js";
import { decide, listInbox } from "../../client/steer.js";
import { UsageError } from "../../protocol/errors.js";
import { showNotice } from "../terminal.js";
import { decisionOn, formFor } from "./elicitation.js";
import { progressReporter } from "./progress.js";
import { runReply } from "./replies.js";

const POLL_MS = 250;
/** The official MCP client abandons a tool call after ten forms. */
export const MAX_FORMS = 8;

/** The state that a tool call keeps across a form. The client sends it back when it repeats the call. */
const followStateSchema = z.object({ run: z.string(), warnings: z.array(z.string()), asked: z.array(z.string()) });
export type FollowState = z.infer<typeof followStateSchema>;

/** Inbox items already reported to the model, so that it can keep waiting while the user decides them. */
const reportedItems = new Set<string>();

export function restoreFollowState({ mcpReq }: ServerContext): FollowState | undefined {
  const json = mcpReq.requestState<string>();
  return json === undefined ? undefined : followStateSchema.parse(JSON.parse(json));
}

async function submitDecision(cwd: string, { run, asked }: FollowState, { mcpReq }: ServerContext): Promise<void> {
  const entry = listInbox(cwd, run).find(({ id }) => id === asked.at(-1));
  const decision = entry && decisionOn(entry, mcpReq.inputResponses);
  if (!decision) return;
  // A `UsageError` means that the item was decided from a terminal meanwhile, or that the answer is not one of the
  // choices and the item still waits.
  await decide(cwd, decision, showNotice).catch((error: unknown) => {
    if (!(error instanceof UsageError)) throw error;
  });
}

/**
 * Follows a run until it ends, pauses or needs the user. If the client supports forms, the user is asked directly;
 * otherwise the model is told to pass the request on. Canceling the tool call leaves the run going.
 */
export async function followRun(
  cwd: string,
  state: FollowState,
  context: ServerContext,
  supportsForms: boolean,
): Promise<CallToolResult | InputRequiredResult> {
  await submitDecision(cwd, state, context);
  const { run, asked } = state;
  const warnings = [...state.warnings];
  const feed = new RunFeed(cwd, run, Date.now());
  const reportProgress = progressReporter(context, feed);
  for (; ; await sleep(POLL_MS, undefined, { signal: context.mcpReq.signal })) {
    const events = await feed.read();
    for (const event of events) {
      if (event.type === "warning") warnings.push(event.text);
      if (event.type === "run.interrupted") warnings.push(event.reason);
    }
    if (feed.isOver) break;
    await feed.revive();
    await reportProgress();
    const open = events.some(({ type }) => type === "inbox") ? listInbox(cwd, run) : [];
    const unasked = supportsForms ? open.find(({ id }) => !asked.includes(id)) : undefined;
    if (unasked && asked.length < MAX_FORMS) {
      const requestState = JSON.stringify({ ...state, asked: [...asked, unasked.id] });
      return inputRequired({ inputRequests: { [unasked.id]: formFor(unasked) }, requestState });
    }
    const unreported = open.filter(({ id }) => !reportedItems.has(id));
    for (const { id } of unreported) reportedItems.add(id);
    if (unasked || unreported.length > 0) break;
  }
  return runReply(cwd, run, { warnings, isOutcome: true });
}
