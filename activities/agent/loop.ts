import type { Outcome } from "../../protocol/calls.js";
import { type ToolCall, usageOf } from "../../protocol/transcript.js";
import type { Model } from "../models/model.js";
import type { Toolbox, ToolResult } from "../tools/toolbox.js";
import { nextMove, type Rules, repairText } from "./next-move.js";
import { ANSWER_TOOL } from "./schema.js";
import type { Transcript } from "./transcript.js";

export interface Agent {
  transcript: Transcript;
  model: Model;
  toolbox: Toolbox;
  rules: Rules;
  signal: AbortSignal;
}

function executeTool(
  { transcript, toolbox, rules, signal }: Agent,
  call: ToolCall,
  position: string,
): Promise<ToolResult> {
  if (rules.schema && call.name === ANSWER_TOOL) {
    const { problem } = rules.schema.checkToolInput(call.input);
    return Promise.resolve({
      output: problem === undefined ? "Accepted." : repairText(problem),
      isError: problem !== undefined,
    });
  }
  if (transcript.stint.some((entry) => entry.kind === "note" && entry.reason === "step-limit")) {
    return Promise.resolve({ output: "Not run: you have no steps left.", isError: true });
  }
  const { last } = transcript;
  return toolbox.execute(call, {
    position,
    signal,
    intended: last?.kind === "intent" ? last.fingerprint : undefined,
    intend: (fingerprint) => transcript.add({ kind: "intent", fingerprint }),
  });
}

/** Takes the agent from wherever its transcript stands to its answer. Each step is on disk before the next begins. */
export async function runLoop(agent: Agent): Promise<Outcome> {
  const { transcript, model, toolbox, rules, signal } = agent;
  const answerTools = rules.schema ? [rules.schema.tool] : [];
  for (;;) {
    signal.throwIfAborted();
    const next = transcript.nextToolCall();
    if (next) {
      const result = await executeTool(agent, next.call, next.position);
      await transcript.add({ kind: "tool", callId: next.call.id, name: next.call.name, ...result });
      continue;
    }
    const move = nextMove(transcript.stint, rules);
    if (move.kind === "finish") return { ...move.result, usage: usageOf(transcript.entries) };
    if (move.kind === "tell") {
      await transcript.add({ kind: "note", reason: move.reason, text: move.text });
    } else {
      const tools = move.withTools ? [...toolbox.declarations, ...answerTools] : answerTools;
      await transcript.add(await model({ entries: transcript.entries, tools, signal }));
    }
  }
}
