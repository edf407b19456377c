import { setTimeout as sleep } from "node:timers/promises";
import type { Draft } from "../../project/records/draft.js";
import type { JsonObject } from "../../protocol/json.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import type { Reply, TranscriptEntry } from "../../protocol/work/transcript.js";
import type { TaskContext } from "../tasks/task.js";
import { classifyFailure, type ModelFailure } from "./failure.js";
import { toPrompt } from "./prompt.js";
import { connect } from "./providers.js";
import { readReply } from "./stream.js";
import { contextWindowOf, priceUsage } from "./usage.js";

export interface ToolDeclaration {
  name: string;
  description: string;
  parameters: JsonObject;
}

export interface Model {
  contextWindow: number;
  /** Gives one whole reply, or rejects with a `ModelFailure` once asking again at once would not help. */
  ask(entries: readonly TranscriptEntry[], tools: ToolDeclaration[], draft?: Draft): Promise<Reply>;
}

const MAX_TRIES: Partial<Record<ModelFailure["kind"], number>> = { transient: 5, unreachable: 2 };
const FIRST_DELAY_MS = 250;

export async function openModel(
  { run: { writer }, oversight }: TaskContext,
  choice: ModelChoice,
  effort?: string,
): Promise<Model> {
  const { provider } = choice;
  const { signal } = oversight;
  const name = `${provider.id}/${choice.id}`;
  const { model, options, warning } = await connect(choice, { effort, cacheKey: writer.folder.runId });
  if (warning) await writer.warn(warning);
  const answered = `answered/${provider.id}`;
  const noteAnswer = async (): Promise<void> => {
    if (writer.hasEmitted(answered)) return;
    // The reply must not be lost for this. The next one tries again.
    await writer.emit(answered, { type: "provider.answered", provider: provider.id }).catch(() => undefined);
  };

  const askOnce: Model["ask"] = async (entries, tools, draft) => {
    draft?.begin();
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
    await noteAnswer();
    const { tokens, ...reply } = await readReply(stream, (text) => {
      oversight.progress();
      if (text) draft?.add(text);
    });
    return { kind: "reply", model: name, ...reply, usage: await priceUsage(choice, tokens) };
  };

  const ask: Model["ask"] = async (entries, tools, draft) => {
    for (let tries = 1; ; tries++) {
      try {
        return await askOnce(entries, tools, draft);
      } catch (error) {
        signal.throwIfAborted();
        const failure = classifyFailure(error, choice, writer.hasEmitted(answered));
        if (failure.kind === "rate-limit" || failure.kind === "quota") await noteAnswer();
        if (tries >= (MAX_TRIES[failure.kind] ?? 1)) throw failure;
        if (tries === 3) await writer.warn(`${failure.message} Trying again.`);
        await sleep(FIRST_DELAY_MS * 2 ** (tries - 1) * (1 + Math.random() / 4), undefined, { signal });
        oversight.checkpoint();
      }
    }
  };
  return { ask, contextWindow: await contextWindowOf(choice) };
}
