import type { ModelApi, ModelChoice } from "../../protocol/setup/models.js";

const LEVELS: Record<ModelApi, string[]> = {
  anthropic: ["low", "medium", "high", "xhigh", "max"],
  openai: ["none", "minimal", "low", "medium", "high", "xhigh", "max"],
  google: ["minimal", "low", "medium", "high"],
  "openai-compatible": ["none", "minimal", "low", "medium", "high", "xhigh", "max"],
};

/** Models that are known to reject an effort setting. If another model rejects it, the request is resent without it. */
const HAS_NO_EFFORT = /^(claude-(3|(haiku|sonnet)-4-5|(sonnet|opus)-4-([01]|\d{8}))|gemini-(1|2\.0)|gpt-[34])/;

/** Gemini 2.5 takes a number of tokens in place of a level. */
const THINKING_BUDGETS: Record<string, number> = { minimal: 1024, low: 1024, medium: 8192, high: 24_576 };

/** The effort level to send, or else a warning that says why the requested level has no effect. */
export function resolveEffort({ provider, id }: ModelChoice, asked?: string): { effort?: string; warning?: string } {
  if (asked === undefined) return {};
  const levels = LEVELS[provider.api];
  const effort = levels.find((level) => level === asked.toLowerCase());
  if (effort && !HAS_NO_EFFORT.test(id)) return { effort };
  const reason = effort ? `${id} has no such setting` : `${provider.id} takes ${levels.join(", ")}`;
  return { warning: `The effort "${asked}" has no effect: ${reason}.` };
}

export function geminiThinking(id: string, effort: string): { thinkingBudget?: number; thinkingLevel?: string } {
  return id.startsWith("gemini-2.5") ? { thinkingBudget: THINKING_BUDGETS[effort] } : { thinkingLevel: effort };
}
