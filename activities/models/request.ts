import { hash } from "node:crypto";
import type { LanguageModelV3CallOptions, SharedV3ProviderOptions } from "@ai-sdk/provider";
import { type JsonObject, wellFormed } from "../../protocol/json.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import type { Image, Reply, TranscriptEntry } from "../../protocol/work/transcript.js";
import { geminiThinking } from "./effort.js";
import type { OptionalPart } from "./fallbacks.js";
import { markForCache } from "./gateways.js";
import { isClaude, reasoningStart, toPrompt } from "./prompt.js";
import { portableTool, type ToolDeclaration, withSchemaInDescription } from "./tool-schemas.js";

/** Room for a large file after some thinking. Servers' own defaults are as low as 2,000. */
const DEFAULT_OUTPUT_TOKENS = 32_000;

/** An image costs about as many tokens as this much text, whatever the size of its file. */
const IMAGE_CHARS = 6000;

export interface RequestSettings {
  choice: ModelChoice;
  effort?: string;
  /** Whether the model is in the price list. */
  isListed: boolean;
  economy?: boolean;
  /** Gives an image from the records in base64. */
  imageData?: (image: Image) => string | undefined;
}

export interface ModelRequest {
  options: LanguageModelV3CallOptions;
  editBody?: (body: JsonObject) => void;
  /** The optional parts that the request includes. */
  sent: Set<OptionalPart>;
  /** Fields to record on the reply, which later requests need. */
  replyFields: Pick<Reply, "prefix" | "restartsReasoning">;
}

/** The request's size, from which its input tokens are estimated. */
export function inputChars({ options }: ModelRequest): number {
  const shortened = (key: string, value: unknown): unknown =>
    key === "data" && typeof value === "string" ? value.slice(0, IMAGE_CHARS) : value;
  return JSON.stringify([options.prompt, options.tools], shortened).length;
}

/** Returns `undefined` if the provider or its SDK package knows the model's own limit. */
function guessOutputLimit({ choice, isListed }: RequestSettings): number | undefined {
  const { api, contextWindow = Infinity, maxOutputTokens } = choice.provider;
  const isNeeded = api === "anthropic" ? !isClaude(choice) : api === "openai-compatible" && !isListed;
  if (!isNeeded || maxOutputTokens !== undefined) return undefined;
  return Math.min(DEFAULT_OUTPUT_TOKENS, Math.floor(contextWindow / 2));
}

function providerOptions(
  { provider, id }: ModelChoice,
  { prefix, effort, serviceTier }: { prefix: string; effort?: string; serviceTier?: string },
): SharedV3ProviderOptions {
  switch (provider.api) {
    case "anthropic":
      return { anthropic: { effort } };
    case "openai":
      // With nothing stored at the provider, the transcript alone is enough to continue from.
      return { openai: { store: false, promptCacheKey: prefix, reasoningEffort: effort, serviceTier } };
    case "google":
      return { google: { thinkingConfig: effort ? geminiThinking(id, effort) : undefined, serviceTier } };
    case "openai-compatible":
      return { compatible: { reasoningEffort: effort } };
  }
}

/**
 * Puts the tools straight into the request body. Gemini's SDK package would reduce each schema to a subset of OpenAPI,
 * and throw on the rest.
 */
function geminiTools(tools: ToolDeclaration[]): ModelRequest["editBody"] {
  const functionDeclarations = tools.map(({ name, description, parameters }) => ({
    name,
    description,
    parametersJsonSchema: parameters,
  }));
  return tools.length > 0 ? (body) => Object.assign(body, { tools: [{ functionDeclarations }] }) : undefined;
}

/** Builds a request that follows the provider's rules, without the `omitted` parts. */
export function buildRequest(
  settings: RequestSettings,
  entries: readonly TranscriptEntry[],
  offered: ToolDeclaration[],
  omitted: ReadonlySet<OptionalPart>,
): ModelRequest {
  const { choice } = settings;
  const { api, maxOutputTokens } = choice.provider;
  const sent = new Set<OptionalPart>();
  const optional = <T>(part: OptionalPart, value: T): T | undefined => {
    if (omitted.has(part) || !value) return undefined;
    sent.add(part);
    return value;
  };

  const hasSchemas = optional(
    "schemas",
    offered.some(({ isForeign }) => isForeign),
  );
  const tools = wellFormed(
    offered.map((tool) => (tool.isForeign && !hasSchemas ? withSchemaInDescription(tool) : portableTool(tool, api))),
  );
  const system = entries.find((entry) => entry.kind === "start")?.system;
  const prefix =
    api === "openai" || isClaude(choice) ? hash("sha256", JSON.stringify([system, tools])).slice(0, 16) : "";
  const hasReasoning = optional(
    "reasoning",
    entries.some(({ kind }) => kind === "reply"),
  );
  const hasCacheMarks = optional("cacheMarks", api === "openai-compatible" && isClaude(choice));
  const hasImages = optional(
    "images",
    entries.some((entry) => entry.kind === "tool" && entry.image),
  );
  const reasoningFrom = hasReasoning ? reasoningStart(entries, choice, prefix) : Infinity;
  const options: LanguageModelV3CallOptions = {
    prompt: wellFormed(toPrompt(entries, choice, reasoningFrom, hasImages ? settings.imageData : undefined)),
    tools: (api === "google" ? [] : tools).map(({ name, description, parameters }) => ({
      type: "function",
      name,
      description,
      inputSchema: parameters,
      strict: api === "openai" ? false : undefined,
    })),
    maxOutputTokens: maxOutputTokens ?? optional("outputLimit", guessOutputLimit(settings)),
    providerOptions: providerOptions(choice, {
      prefix,
      effort: optional("effort", settings.effort),
      serviceTier: optional("flex", settings.economy && (api === "openai" || api === "google") ? "flex" : undefined),
    }),
  };
  return {
    options,
    editBody: api === "google" ? geminiTools(tools) : hasCacheMarks ? markForCache : undefined,
    sent,
    replyFields: {
      prefix: isClaude(choice) ? prefix : undefined,
      restartsReasoning: omitted.has("reasoning") || undefined,
    },
  };
}
