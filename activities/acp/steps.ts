import type { SessionUpdate, ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import { isRecord } from "../../protocol/json.js";
import { excerpt } from "../../protocol/text.js";
import type { ReplyPart, ToolResult } from "../../protocol/work/transcript.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import type { Transcript } from "../tasks/transcript.js";

const OUTPUT_CHARS = 24_000;

export const NO_RESULT: ToolResult = {
  output: "The turn ended before this call had a result, so its outcome is unknown.",
  isError: true,
};

interface Call {
  details: ToolCallUpdate;
  /** The agent's text and reasoning before this call. */
  precedingParts: ReplyPart[];
  hasBegun?: true;
  result?: ToolResult;
}

function contentText(item: ToolCallContent): string {
  if (item.type === "diff") return `Changed ${item.path}`;
  return item.type === "content" && item.content.type === "text" ? item.content.text : "";
}

function resultOf({ status, content, rawOutput }: ToolCallUpdate): ToolResult {
  const raw = typeof rawOutput === "string" ? rawOutput : (JSON.stringify(rawOutput) ?? "");
  const output = (content ?? []).map(contentText).filter(Boolean).join("\n") || raw;
  return { output: excerpt(output, OUTPUT_CHARS), isError: status === "failed" };
}

/**
 * Converts one turn's ACP updates into transcript entries: a reply for each tool call, and then its result. Overlapping
 * calls are written one after the other, in the order in which they began.
 */
export class StepRecorder {
  /** What the agent has said and thought since its last tool call. */
  parts: (ReplyPart & { text: string })[] = [];
  private readonly model: string;
  private readonly calls = new Map<string, Call>();
  private readonly unwritten: Call[] = [];

  constructor(model: string) {
    this.model = model;
  }

  get text(): string {
    return this.parts.map(({ type, text }) => (type === "text" ? text : "")).join("");
  }

  get isUsingTool(): boolean {
    return this.unwritten.length > 0;
  }

  addUpdate(update: SessionUpdate): void {
    if (update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "agent_thought_chunk") {
      const type = update.sessionUpdate === "agent_message_chunk" ? "text" : "reasoning";
      const text = update.content.type === "text" ? update.content.text : "";
      const last = this.parts.at(-1);
      if (last?.type === type) last.text += text;
      else this.parts.push({ type, text });
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      const call = this.merge(update);
      const { status = "pending" } = call.details;
      // While a call is pending, its arguments may be incomplete.
      if (status !== "pending") this.begin(call);
      if (status === "completed" || status === "failed") call.result ??= resultOf(call.details);
    }
  }

  /**
   * Merges a permission request into its call, and returns the call's details. A request's kind "other" does not
   * override the kind from an earlier update.
   */
  addRequest({ kind, ...update }: ToolCallUpdate): ToolCallUpdate {
    const call = this.merge(kind === "other" ? update : { ...update, kind });
    this.begin(call);
    return call.details;
  }

  refuse({ toolCallId }: ToolCallUpdate, output: string): void {
    const call = this.calls.get(toolCallId);
    if (call) call.result = { output, isError: true };
  }

  /** Call when the turn is over. Gives each unfinished call an error result. */
  close(): void {
    for (const call of this.calls.values()) {
      this.begin(call);
      call.result ??= NO_RESULT;
    }
  }

  /** Appends the calls and results that are ready to the transcript. Returns whether it wrote a result. */
  async write(transcript: Transcript): Promise<boolean> {
    let hasResult = false;
    for (let [call] = this.unwritten; call; [call] = this.unwritten) {
      const open = transcript.nextToolCall()?.call;
      if (!open) {
        const { kind, title, rawInput } = call.details;
        const own = isRecord(rawInput) ? rawInput : {};
        const input = JSON.stringify("command" in own ? own : { title, ...own });
        const part = {
          type: "tool-call",
          id: `cli_${transcript.entries.length}`,
          name: kind ?? "other",
          input,
        } as const;
        await transcript.add({
          kind: "reply",
          model: this.model,
          parts: [...call.precedingParts, part],
          finish: "stop",
          usage: NO_USAGE,
        });
      } else if (call.result) {
        await transcript.addResult(open, call.result);
        this.unwritten.shift();
        hasResult = true;
      } else {
        break;
      }
    }
    return hasResult;
  }

  private merge(update: ToolCallUpdate): Call {
    const call = this.calls.get(update.toolCallId) ?? { details: update, precedingParts: this.parts.splice(0) };
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    call.details = { ...call.details, ...Object.fromEntries(given) };
    this.calls.set(update.toolCallId, call);
    return call;
  }

  private begin(call: Call): void {
    if (!call.hasBegun) this.unwritten.push(call);
    call.hasBegun = true;
  }
}
