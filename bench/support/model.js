// A model on loopback that speaks OpenAI's Chat Completions and costs next to nothing, so that it hides no overhead.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const USAGE = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join("") : content);

function toTurn({ messages }) {
  const ofRole = (role) => messages.filter((message) => message.role === role);
  return { prompt: textOf(ofRole("user")[0]), step: ofRole("assistant").length, results: ofRole("tool").map(textOf) };
}

let replies = 0;

/** The bytes of a reply, which is a text or `{ tool, input }`. */
export function encodeReply(reply, isStream = true) {
  const id = `reply-${++replies}`;
  const call = reply.tool && { name: reply.tool, arguments: JSON.stringify(reply.input) };
  const message = call
    ? { role: "assistant", tool_calls: [{ index: 0, id: `call-${replies}`, type: "function", function: call }] }
    : { role: "assistant", content: reply };
  const finish_reason = call ? "tool_calls" : "stop";
  const body = (choice, usage) => JSON.stringify({ id, model: "stand-in", choices: [{ index: 0, ...choice }], usage });
  if (!isStream) return body({ message, finish_reason }, USAGE);
  const chunks = [body({ delta: message }), body({ delta: {}, finish_reason }, USAGE), "[DONE]"];
  return chunks.map((chunk) => `data: ${chunk}\n\n`).join("");
}

/** `respond` gets each turn, and gives a reply. If it gives none, it has dealt with the response by itself. */
export async function startModel(respond) {
  const serve = async (request, response) => {
    const body = await json(request);
    const reply = await respond(toTurn(body), response);
    if (reply === undefined) return;
    response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json");
    response.end(encodeReply(reply, body.stream === true));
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
