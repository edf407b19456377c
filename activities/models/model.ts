import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../../protocol/json.js";
import type { ModelChoice } from "../../protocol/models.js";
import type { Reply, TranscriptEntry } from "../../protocol/transcript.js";
import type { RunContext } from "../run-context.js";
import { classifyFailure } from "./failure.js";
import { toPrompt } from "./prompt.js";
import { connect } from "./providers.js";
import { readReply } from "./stream.js";
import { priceUsage } from "./usage.js";

export interface ToolDeclaration {
  name: string;
  description: string;
  parameters: JsonObject;
}

interface ModelRequest {
  entries: readonly TranscriptEntry[];
  tools: ToolDeclaration[];
  signal: AbortSignal;
}

/** Gives one whole reply, or rejects with a `ModelFailure` once asking again would not help. */
export type Model = (request: ModelRequest) => Promise<Reply>;

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 60_000;

export async function openModel({ writer }: RunContext, choice: ModelChoice, effort?: string): Promise<Model> {
  const { provider } = choice;
  const name = `${provider.id}/${choice.id}`;
  const { model, options, warning } = await connect(choice, { effort, cacheKey: writer.folder.runId });
  if (warning) await writer.warn(warning);
  const answered = `answered/${provider.id}`;

  const askOnce: Model = async ({ entries, tools, signal }) => {
    const { stream } = await model.doStream({
      prompt: toPrompt(entries, name),
      tools: tools.map(({ parameters, ...tool }) => ({
        type: "function",
        ...tool,
        inputSchema: parameters,
        strict: provider.api === "openai" ? false : undefined,
      })),
      providerOptions: options,
      abortSignal: signal,
    });
    if (!writer.hasEmitted(answered)) await writer.emit(answered, { type: "provider.answered", provider: provider.id });
    const { tokens, ...reply } = await readReply(stream);
    return { kind: "reply", model: name, ...reply, usage: await priceUsage(choice, tokens) };
  };

  return async (request) => {
    for (let tries = 1; ; tries++) {
      try {
        return await askOnce(request);
      } catch (error) {
        request.signal.throwIfAborted();
        const failure = classifyFailure(error, choice, writer.hasEmitted(answered));
        if (tries >= failure.maxTries) throw failure;
        if (tries === 3) await writer.warn(`${failure.message} Trying again.`);
        const backOff = Math.min(FIRST_DELAY_MS * 2 ** (tries - 1), LONGEST_DELAY_MS) * (1 + Math.random() / 4);
        await sleep(failure.retryAfterMs ?? backOff, undefined, { signal: request.signal });
      }
    }
  };
}
