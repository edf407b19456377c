// A model on loopback that speaks OpenAI's Chat Completions and costs next to nothing, so that it hides no overhead.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const USAGE = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };

const CHARS_PER_TOKEN = 4;

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join("") : content);

function toTurn({ messages }) {
  const ofRole = (role) => messages.filter((message) => message.role === role);
  return { prompt: textOf(ofRole("user")[0]), step: ofRole("assistant").length, results: ofRole("tool").map(textOf) };
}

let replies = 0;

function usageByLength(request, reply) {
  const [input, output] = [request, reply].map((value) => Math.ceil(JSON.stringify(value).length / CHARS_PER_TOKEN));
  return { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
}

/** The bytes of a reply, which is a text, a `{ tool, input }`, or a list of those. */
export function encodeReply(reply, isStream = true, usage = USAGE) {
  const id = `reply-${++replies}`;
  const isText = typeof reply === "string";
  const toCall = ({ tool: name, input }, index) => ({
    index,
    id: `call-${replies}-${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  });
  const message = { role: "assistant", ...(isText ? { content: reply } : { tool_calls: [reply].flat().map(toCall) }) };
  const finish_reason = isText ? "stop" : "tool_calls";
  const body = (choice, more) => JSON.stringify({ id, model: "stand-in", choices: [{ index: 0, ...choice }], ...more });
  if (!isStream) return body({ message, finish_reason }, { usage });
  const chunks = [body({ delta: message }), body({ delta: {}, finish_reason }, { usage }), "[DONE]"];
  return chunks.map((chunk) => `data: ${chunk}\n\n`).join("");
}

/**
 * `respond` gets each turn, and gives a reply. If it gives none, it has dealt with the response by itself. Every call has
 * the same usage, unless `countsTokens` is set.
 */
export async function startModel(respond, { countsTokens } = {}) {
  const serve = async (request, response) => {
    const body = await json(request);
    const reply = await respond(toTurn(body), response);
    if (reply === undefined) return;
    response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json");
    response.end(encodeReply(reply, body.stream === true, countsTokens ? usageByLength(body, reply) : USAGE));
  };
  const server = createServer((request, response) => void serve(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    env: {
      STEP_BASE_URL: `http://127.0.0.1:${server.address().port}/v1`,
      STEP_API_KEY: "dummy-key",
      STEP_MODEL: "stand-in",
    },
    close: () => server.close().closeAllConnections(),
  };
}
