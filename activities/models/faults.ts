/** Whose fault a failed model call is, and so what is done about it. docs/models.md has the same table in words. */
export type Fault =
  // Faults of one request. Other agents are unaffected.
  /** The request is too large. The agent compacts, or else fails. */
  | "overflow"
  /** The reply was truncated or malformed. The agent asks again a few times, and then fails. */
  | "broken"
  /** Asking again would not help. The agent fails. */
  | "refused"
  // Temporary faults of the provider. Its agents wait until it recovers.
  | "rate-limit"
  | "quota"
  /** An isolated server error is common, so the request is first retried at once. */
  | "server-error"
  // Faults of the run's setup. The run halts.
  | "key"
  | "unknown-model"
  /** The account or the server cannot serve agents with this model. */
  | "unusable"
  /** The provider has never answered. */
  | "unreachable";

/** A rule fits if the error has one of its statuses or one of its phrases. */
interface Rule {
  fault: Fault;
  statuses?: number[];
  phrases?: RegExp[];
}

/** The first rule that fits decides. Phrases come first wherever providers send a misleading status. */
const RULES: Rule[] = [
  // These two kinds of error quote a reply or a schema, which could contain any other rule's phrase. The first is
  // llama.cpp's and Ollama's 500, and Groq's 400, for a reply that they cannot parse.
  { fault: "broken", phrases: [/failed to parse (input|tool call)|error parsing tool call|tool_use_failed/i] },
  { fault: "refused", phrases: [/invalid schema|input_schema|function_declarations\[|schema conversion failed/i] },
  // OpenAI's 429 and Groq's 413 for one request above the account's tokens per minute.
  { fault: "overflow", phrases: [/request too large/i] },
  // Gemini's 429 for a model that the account's tier lacks.
  { fault: "unusable", phrases: [/\blimit: 0\b/] },
  { fault: "quota", phrases: [/(Requests|Tokens)\w*PerDay/] },
  // Gemini and DashScope call their limits per minute a quota.
  {
    fault: "rate-limit",
    phrases: [/(Requests|Tokens)\w*PerMinute|please retry in \d/i, /throttling|too many tokens, please wait/i],
  },
  {
    fault: "quota",
    statuses: [402],
    phrases: [
      /insufficient.(quota|balance)|exceeded.(your.)?current.quota|arrearage/i,
      /credit.balance|credits are depleted|all available credits|budget.(has been.)?exceeded/i,
      /(usage|spend|spending).?limit|hit your (\w+ )?limit|key limit exceeded/i,
    ],
  },
  // 498 is Groq's, for a tier that is at capacity.
  { fault: "rate-limit", statuses: [429, 498], phrases: [/out of memory/i] },
  {
    fault: "overflow",
    statuses: [413],
    phrases: [
      /context.(length|window|size|limit)/i, // OpenAI, vLLM, llama.cpp, Ollama and most others
      /(prompt|input|request) (is )?too (long|large)|too many tokens/i, // Anthropic, Bedrock, Z.ai
      /input token count|input tokens exceed|prompt token count/i, // Gemini, OpenAI, Copilot
      /maximum (prompt|model|allowed input) length|prompt exceeds max length/i, // xAI, vLLM, OpenRouter, Z.ai
      /reduce the length of the messages/i, // Groq, Cerebras
      /exceeded model token limit|range of input length/i, // Kimi, DashScope
      /`inputs` (tokens \+|must have less)|trying to keep the first \d+ tokens/i, // TGI, LM Studio
    ],
  },
  { fault: "rate-limit", statuses: [502, 503, 504, 529] },
  {
    fault: "refused",
    statuses: [451],
    phrases: [
      /\bflagged\b|requires moderation|content.(filter|policy)|data_inspection_failed/i,
      // llama.cpp's 500 for a conversation that it cannot turn into a prompt.
      /jinja exception|unable to generate parser/i,
      // llama.cpp's 500, Ollama's 500 and OpenRouter's 404 for a model that takes only text.
      /image input is not supported|missing data required for image input|support image input/i,
    ],
  },
  {
    fault: "unusable",
    phrases: [
      /does not support tools|support tool use|function tools .* not supported|requires --(jinja|enable-auto-tool-choice)/i,
      /must be verified|location is not supported|unsupported_country|requires more system memory/i,
      /(organization|account) has been (disabled|deactivated|suspended)|not available in your country/i,
      /plain HTTP request was sent to HTTPS/i,
    ],
  },
  {
    fault: "unknown-model",
    statuses: [404, 405, 410],
    phrases: [
      /model_(not_found|not_supported|decommissioned)|unexpected model name|no models loaded/i,
      /\bmodel:? (\S+ )?(is |was |does |has )?(not exist|not found|been retired)/i,
      /(unknown|invalid|not a valid|no such) model\b|not have access to model|model identifier is invalid/i,
    ],
  },
  {
    fault: "key",
    statuses: [401, 403],
    phrases: [
      /api.key.(not valid|invalid|expired)|(invalid|incorrect|expired).(x-)?api.key/i,
      /authentication.error|expired.key|\b(key|token)\b.{0,40}\bexpired/i,
    ],
  },
  { fault: "rate-limit", phrases: [/overloaded|rate.?limit|too many requests|too busy|service.unavailable/i] },
  { fault: "server-error", statuses: [408, 409] },
];

/** Error types that mean a server error when they arrive inside a stream, where there is no HTTP status. */
const SERVER_ERROR = /\b(api|server|timeout)_error\b|internal server error/i;

/** `text` is the error's message with its codes. An error inside a stream may have no `status`. */
export function faultOf(text: string, status?: number): Fault {
  const rule = RULES.find(
    ({ statuses = [], phrases = [] }) => statuses.includes(status ?? 0) || phrases.some((phrase) => phrase.test(text)),
  );
  if (rule) return rule.fault;
  if (status !== undefined) return status >= 500 ? "server-error" : "refused";
  if (SERVER_ERROR.test(text)) return "server-error";
  return /invalid_request_error/.test(text) ? "refused" : "broken";
}
