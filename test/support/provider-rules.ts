// What the real providers refuse, by wire format. Each rule gives its provider's complaint, or nothing.
import { hash } from "node:crypto";
import { Ajv2020 } from "ajv/dist/2020.js";

const BINDS_THINKING = /claude-\w+-5[-.]5/;
const SIGNS_CALLS = /gemini-[3-9]/;
const CALL_SIGNATURE = "signed-by-gemini";
const TOOL_NAME = /^[\w-]{1,64}$/;

const ajv = new Ajv2020({ strict: false });
const hasDuplicates = (list) => new Set(list).size < list.length;
const partsOf = ({ content }) => (Array.isArray(content) ? content : content ? [{ type: "text", text: content }] : []);
const objectsIn = (value) =>
  value && typeof value === "object" ? [value, ...Object.values(value).flatMap(objectsIn)] : [];

export function formatOf(url) {
  if (url.endsWith("/messages")) return "anthropic";
  if (url.endsWith("/responses")) return "responses";
  return url.includes(":streamGenerateContent") ? "gemini" : "chat";
}

/** Claude signs all that comes before a thinking block, but for cache marks and earlier thinking. */
function signatureOf({ system, tools, messages }, upTo) {
  const earlier = messages.slice(0, upTo).map((message) => ({
    ...message,
    reasoning_details: undefined,
    reasoning_content: undefined,
    content: partsOf(message).filter(({ type }) => type !== "thinking"),
  }));
  const json = JSON.stringify([system, tools, earlier], (key, value) => (key === "cache_control" ? undefined : value));
  return hash("sha256", json);
}

function thinkingRules(body, signaturesOf) {
  const replies = [...body.messages.entries()].filter(([, { role }]) => role === "assistant");
  const isBound = ([index, message]) => signaturesOf(message).every((one) => one === signatureOf(body, index));
  const pattern = replies.map(([, message]) => Math.min(1, signaturesOf(message).length)).join("");
  return BINDS_THINKING.test(body.model)
    ? [
        !replies.every(isBound) && "Invalid `signature`. The block is bound to a different conversation.",
        /10+1/.test(pattern) && "A thinking block is missing from the middle of the conversation.",
      ]
    : [];
}

function callRules(calls, results, idPattern) {
  const ids = calls.map(({ id }) => id);
  return [
    !ids.every((id) => idPattern.test(id)) && `A tool call's id should match ${idPattern}`,
    hasDuplicates(ids) && "Tool call ids must be unique",
    ids.join() !== results.join() && "Each tool call must be followed by its result",
    !calls.every(({ name }) => TOOL_NAME.test(name)) && `A tool call's name should match ${TOOL_NAME}`,
  ];
}

const validSchemas = new Set();

function schemaRules(schema) {
  const json = JSON.stringify(schema);
  if (!validSchemas.has(json) && !ajv.validateSchema(schema))
    return ["The schema must match JSON Schema draft 2020-12"];
  validSchemas.add(json);
  const resolves = (reference) =>
    reference
      .split("/")
      .slice(1)
      .reduce((at, key) => at?.[key], schema);
  return [objectsIn(schema).some(({ $ref }) => typeof $ref === "string" && !resolves($ref)) && "A $ref leads nowhere"];
}

function toolRules(name, schema) {
  return [
    !TOOL_NAME.test(name) && `A tool's name should match ${TOOL_NAME}`,
    (schema.type !== "object" || ["anyOf", "oneOf", "allOf", "enum", "not"].some((key) => key in schema)) &&
      "The schema must have type 'object', and no oneOf, allOf, anyOf, enum or not at the top level",
    ...schemaRules(schema),
  ];
}

const openAiToolRules = ({ name, parameters }) => [
  ...toolRules(name, parameters),
  !parameters.properties && "object schema missing properties",
  objectsIn(parameters).some(({ type, items }) => type === "array" && !items) && "array schema missing items",
];

function anthropic(body) {
  const { model, messages, system = [], tools = [], output_config: config } = body;
  const parts = messages.flatMap(partsOf);
  const ofType = (type) => parts.filter((part) => part.type === type);
  const signaturesOf = (message) => partsOf(message).flatMap(({ signature }) => signature ?? []);
  return [
    !body.max_tokens && "max_tokens: Field required",
    messages.at(-1).role !== "user" && "The conversation must end with a user message",
    config?.effort && /claude-(haiku|sonnet)-4-5/.test(model) && "This model does not support the effort parameter.",
    [...system, ...ofType("text")].some(({ text }) => !text.trim()) && "text blocks must contain non-whitespace text",
    objectsIn(body).filter((one) => one.cache_control).length > 4 && "A maximum of 4 blocks with cache_control",
    ...callRules(
      ofType("tool_use"),
      ofType("tool_result").map((part) => part.tool_use_id),
      /^[\w-]+$/,
    ),
    ...tools
      .filter(({ type }) => !type?.startsWith("web_search"))
      .flatMap(({ name, input_schema: schema }) => [
        ...toolRules(name, schema),
        !Object.keys(schema.properties ?? {}).every((key) => /^[\w.-]{1,64}$/.test(key)) &&
          "Property keys should match",
      ]),
    ...thinkingRules(body, signaturesOf),
  ];
}

function responses({ model, input, tools = [], reasoning, store }) {
  const ofType = (type) => input.filter((item) => item.type === type);
  const calls = ofType("function_call").map(({ call_id: id, name }) => ({ id, name }));
  return [
    reasoning?.effort && model.startsWith("gpt-4") && "Unsupported parameter: 'reasoning.effort'",
    store === false &&
      (ofType("item_reference").length > 0 || ofType("reasoning").some((item) => !item.encrypted_content)) &&
      "Items are not persisted when `store` is set to false.",
    ...callRules(
      calls,
      ofType("function_call_output").map((item) => item.call_id),
      /^.{1,64}$/,
    ),
    ...tools.filter(({ type }) => type !== "web_search").flatMap(openAiToolRules),
  ];
}

const isSigned = (signature) => [CALL_SIGNATURE, "skip_thought_signature_validator"].includes(signature);
const MISSING_SIGNATURE = "Function call is missing a thought_signature in functionCall parts.";

function gemini({ contents, tools = [], generationConfig: { thinkingConfig } = {} }, url) {
  const having = (key, { parts } = { parts: [] }) => parts.filter((part) => part[key]);
  const steps = contents.flatMap((content) => having("functionCall", content).slice(0, 1));
  const declarations = tools.flatMap((tool) => tool.functionDeclarations ?? []);
  const lacksProperty = ({ required, properties = {} }) =>
    Array.isArray(required) && required.some((key) => !(key in properties));
  return [
    contents.some(({ parts }) => parts.length === 0) && "contents.parts must not be empty.",
    thinkingConfig?.thinkingLevel && url.includes("gemini-2") && "Thinking level is not supported for this model.",
    SIGNS_CALLS.test(url) && !steps.every((part) => isSigned(part.thoughtSignature)) && MISSING_SIGNATURE,
    contents.some(
      (one, at) => having("functionCall", one).length !== having("functionResponse", contents[at + 1]).length,
    ) && "The number of function response parts must equal the number of function call parts.",
    ...declarations.flatMap(({ parameters, parametersJsonSchema: schema = {} }) => [
      objectsIn(parameters).some((one) => one.$ref || (one.type === "array" && !one.items)) &&
        "parameters: not OpenAPI",
      objectsIn(schema).some(lacksProperty) && "The schema requires unspecified property",
      ...schemaRules(schema),
    ]),
  ];
}

/** OpenAI's own rules, and those of the model that a gateway passes the request on to. */
function chat(body) {
  const { model, messages, tools = [] } = body;
  const calls = messages.flatMap((message) => message.tool_calls ?? []);
  const steps = messages.flatMap((message) => message.tool_calls?.slice(0, 1) ?? []);
  const idPattern = /mistral/.test(model) ? /^[a-zA-Z0-9]{9}$/ : /claude/.test(model) ? /^[\w-]+$/ : /^.{1,40}$/;
  const signaturesOf = (message) => (message.reasoning_details ?? []).map(({ signature }) => signature);
  return [
    messages.slice(1).some(({ role }) => role === "system") && "A system message must be at the beginning.",
    messages.some(({ role, content, tool_calls: made }) => role === "assistant" && !content && !made) &&
      "A message must have content or tool_calls.",
    body.tools?.length === 0 && "tools: [] is too short",
    SIGNS_CALLS.test(model) &&
      !steps.every((call) => isSigned(call.extra_content?.google.thought_signature)) &&
      MISSING_SIGNATURE,
    !/claude/.test(model) && objectsIn(messages).some((one) => one.cache_control) && "cache_control is not supported",
    ...callRules(
      calls.map(({ id, function: { name } }) => ({ id, name })),
      messages.flatMap((message) => message.tool_call_id ?? []),
      idPattern,
    ),
    ...tools.flatMap((tool) => openAiToolRules(tool.function)),
    ...thinkingRules(body, signaturesOf),
  ];
}

const RULES = { anthropic, responses, gemini, chat };

/** Why the provider would answer this request with HTTP 400, if it would. */
export function complaintAbout({ url, body }) {
  const texts = objectsIn(body).flatMap((one) => [...Object.keys(one), ...Object.values(one)]);
  if (texts.some((text) => typeof text === "string" && !text.isWellFormed())) return "no low surrogate in string";
  return RULES[formatOf(url)](body, url).find(Boolean);
}

/** The models that think in every reply. */
export const thinkingOf = (model) =>
  BINDS_THINKING.test(model) || model.startsWith("gpt-5") ? { reasoning: "Hm.", reasoningSignature: "UNSIGNED" } : {};

const chunk = (delta) => `data: ${JSON.stringify({ choices: [{ index: 0, delta }] })}\n\n`;

/** Gives a streamed reply the signatures that its provider wants back. */
export function signReply({ url, body }, reply) {
  const format = formatOf(url);
  if (format === "anthropic") return reply.replace("UNSIGNED", () => signatureOf(body, Infinity));
  if (format === "gemini") {
    const signature = SIGNS_CALLS.test(url) ? `"thoughtSignature":"${CALL_SIGNATURE}",` : "";
    return reply.replace('"functionCall"', `${signature}"functionCall"`).replaceAll('"FUNCTION_CALL"', '"STOP"');
  }
  if (format !== "chat") return reply;
  if (SIGNS_CALLS.test(body.model))
    return reply.replace(
      '"type":"function"',
      `$&,"extra_content":{"google":{"thought_signature":"${CALL_SIGNATURE}"}}`,
    );
  if (!BINDS_THINKING.test(body.model)) return reply;
  const pieces = [{ text: "H" }, { text: "m." }, { signature: signatureOf(body, Infinity) }];
  return (
    pieces.map((piece) => chunk({ reasoning_details: [{ type: "reasoning.text", index: 0, ...piece }] })).join("") +
    reply
  );
}
