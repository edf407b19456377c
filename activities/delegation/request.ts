import { type Channel, findStep, MAIN, type Step } from "../../protocol/sessions/channels.js";
import { type Request, requestKey } from "../../protocol/sessions/requests.js";
import { mustWait } from "../../protocol/sessions/state.js";
import { toolCallsOf } from "../../protocol/work/transcript.js";
import { Suspension } from "../tasks/task-control.js";
import type { ToolContext } from "../tools/tool.js";

export function toolCallKey({ task, position }: ToolContext): string {
  return `${task.id}.${position}`;
}

/**
 * Sends a tool call's single request to the workflow, and returns the answer if the request was a question. The agent
 * is suspended meanwhile, and then the tool runs again from the start. So work that must happen only once belongs in
 * `prepare`, which is skipped once the request has been served. `prepare` returns `undefined` if there is nothing to
 * request.
 */
export async function submit(
  context: ToolContext,
  prepare: () => Request | undefined | Promise<Request | undefined>,
): Promise<{ wasServed: boolean; answer?: string }> {
  const { writer } = context.run;
  const key = toolCallKey(context);
  if (!writer.hasEmitted(requestKey(key))) {
    const request = await prepare();
    if (!request) return { wasServed: false };
    throw new Suspension({ reason: "request", key, request });
  }
  if (mustWait(writer.state, context.task.id)) throw new Suspension({ reason: "request", key });
  const { refusal, answer } = writer.state.responses[context.task.id] ?? {};
  if (refusal !== undefined) throw new Error(refusal);
  return { wasServed: true, answer };
}

/** A short id that is the same after a crash: it numbers the agent's calls of `tool`, up to the current call. */
export function newChannelId({ task, transcript }: ToolContext, tool: string, letter: string): string {
  const calls = transcript.entries.flatMap((entry) => (entry.kind === "reply" ? toolCallsOf(entry) : []));
  const current = transcript.nextToolCall()?.call;
  const number = calls.filter(({ name }) => name === tool).findIndex((call) => call === current) + 1;
  return `${task.id === MAIN ? "" : `${task.id}_`}${letter}${number}`;
}

export function ownChannels({ run, task }: ToolContext): Channel[] {
  return run.writer.state.channels.filter(({ parent }) => parent === task.id);
}

/**
 * Finds the agent's own channel by its id or by the id of one of its tasks. `listTool` is what the error refers the model
 * to.
 */
export function findOwnChannel(context: ToolContext, id: string, listTool: string): { channel: Channel; step?: Step } {
  const channels = ownChannels(context);
  const channel = channels.find((one) => one.id === id);
  const found = findStep(channels, id) ?? (channel && { channel });
  if (!found) throw new Error(`You have nothing with the id "${id}", or it ended too long ago. See ${listTool}.`);
  return found;
}

/** Only the prompt enforces that multi-agent work needs authorization. A call without it is logged, not blocked. */
export async function logIfUnauthorized(context: ToolContext, tool: string): Promise<void> {
  const { writer } = context.run;
  if (context.task.id !== MAIN || writer.state.turn?.authority) return;
  await writer.emit(`unauthorized/${toolCallKey(context)}`, { type: "unauthorized", tool });
}
