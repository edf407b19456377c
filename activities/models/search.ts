// A search through the provider is a model call of its own, so the agent's transcript holds only a plain tool result.
import type { LanguageModelV3ProviderTool } from "@ai-sdk/provider";
import type { ModelChoice } from "../../protocol/setup/models.js";
import { isClaude } from "./prompt.js";
import { buildRequest, type ModelRequest, type RequestSettings } from "./request.js";

const SYSTEM =
  "Search the web for the query. Then report briefly what the results say, with their dates and figures. Add nothing that is not in them.";
const MAX_SEARCHES = 3;

/** Other providers speak these formats too, but only for their own makers' models is there a search. */
export function searchToolOf(choice: ModelChoice): LanguageModelV3ProviderTool | undefined {
  const { api } = choice.provider;
  const tool = { type: "provider", name: "web_search", args: {} } as const;
  if (api === "anthropic" && isClaude(choice))
    return { ...tool, id: "anthropic.web_search_20250305", args: { maxUses: MAX_SEARCHES } };
  if (api === "openai" && /(^|\/)(gpt-(?!oss)|o\d)/.test(choice.id)) return { ...tool, id: "openai.web_search" };
  return api === "google" && /gemini/.test(choice.id) ? { ...tool, id: "google.google_search" } : undefined;
}

export function searchRequest(settings: RequestSettings, query: string): ModelRequest {
  const start = { kind: "start", pass: 0, role: "", system: SYSTEM, prompt: query } as const;
  const request = buildRequest({ ...settings, economy: false }, [start], [], new Set());
  const tool = searchToolOf(settings.choice);
  return { ...request, options: { ...request.options, tools: tool && [tool] } };
}
