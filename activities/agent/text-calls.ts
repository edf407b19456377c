import { isRecord, tryParseJson } from "../../protocol/json.js";

/** Each model family's markup for a tool call. A server that cannot parse the markup returns it as text. */
const MARKUP = [
  /<tool_calls?>\s*((\[\s*)?\{|<|\w+\s*<arg_key>)/, // Hermes, Qwen, GLM, Step
  /<function=[\w.-]+>/, // Qwen Coder, Llama
  /<(\w+:)?invoke name="/, // Claude, MiniMax
  /\[TOOL_CALLS\]\s*(\[|\w+\s*[[{])/, // Mistral
  /<\|python_tag\|>\s*[{\w]/, // Llama
  /<\uFF5C(tool\u2581call\u2581begin|DSML)\uFF5C/, // DeepSeek
  /<\|tool_call_begin\|>\s*\w/, // Kimi
  /\bto=functions\.\w+/, // gpt-oss
  /^(print\()?default_api\.\w+\(/m, // Gemini
];

const CODE_BLOCK = /^[ \t]*(`{3,})(?!`)(\w*)(?:[^\w\n][^\n]*)?\n(.*?)^[ \t]*\1/gms;
const ANNOUNCEMENT = /\b(let me|let['’]s|I['’]ll|I will|I need to|I['’]m going to)\b/i;

function isJsonCall(value: unknown, tools: readonly string[]): boolean {
  if (Array.isArray(value)) return isJsonCall(value[0], tools);
  if (!isRecord(value)) return false;
  const hasArguments = "arguments" in value || "parameters" in value || "input" in value;
  return (hasArguments && tools.some((name) => name === value["name"])) || isJsonCall(value["function"], tools);
}

/** The JSON may be all of the text, one of its lines, or its end. */
function holdsCall(text: string, tools: readonly string[]): boolean {
  const candidates = [text, text.slice(text.search(/^[[{]/m)), ...text.split("\n")];
  return (
    MARKUP.some((markup) => markup.test(text)) ||
    candidates.some((json) => json.includes('"name"') && isJsonCall(tryParseJson(json), tools))
  );
}

/**
 * Whether the reply holds tool call markup, or the JSON of a call to one of `tools`. Code counts as a quotation, unless
 * it is a final code block that stands alone or follows an announcement such as "Let me".
 */
export function isToolCallAsText(reply: string, tools: readonly string[]): boolean {
  const text = reply.trim();
  if (holdsCall(text.replace(CODE_BLOCK, "").replace(/`[^`\n]*`/g, ""), tools)) return true;
  const block = [...text.matchAll(CODE_BLOCK)].at(-1);
  if (!block || block.index + block[0].length < text.length) return false;
  const [, , language, code = ""] = block;
  const isMeant = block.index === 0 || ANNOUNCEMENT.test(text.slice(0, block.index).slice(-300));
  return isMeant && (language === "tool_code" || holdsCall(code, tools));
}
