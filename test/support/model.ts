import { createServer } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";
import { listen } from "./machine.js";

export const KEY = "dummy-key-for-tests";

export const echo = ({ prompt }) => `<${prompt}>`;

/** A reply that calls tools, each given as a name and its arguments. */
export const calls = (...pairs) => ({
  toolCalls: pairs.map(([name, input]) => ({
    name,
    arguments: typeof input === "string" ? input : JSON.stringify(input),
  })),
});
export const call = (name, input) => calls([name, input]);
export const answer = (value) => call("structured_output", value);
export const httpError = (status, message, extra) => ({ status, error: { message }, ...extra });

/** A promise that a test settles when it wants held replies to go out. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

/** Holds every reply for which `isHeld` is true, until `open` is called. */
export function holding(isHeld, respond = echo) {
  const { opened, open } = gate();
  const held = [];
  return {
    held,
    open,
    respond: async (turn) => {
      if (isHeld(turn)) {
        held.push(turn);
        await opened;
      }
      return respond(turn);
    },
  };
}

export const failingOn = (word) => (turn) => (turn.prompt.includes(word) ? httpError(400, "no can do") : echo(turn));

const textOf = ({ content }) =>
  Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");

function toTurn({ model, messages, tools = [] }) {
  const ofRole = (role) => messages.filter((message) => message.role === role);
  const spokenAt = messages.findLastIndex(({ role }) => role === "user");
  return {
    model,
    system: ofRole("system").map(textOf).join("\n"),
    prompt: textOf(ofRole("user")[0]),
    last: textOf(messages.at(-1)),
    isMain: textOf(messages[0]).startsWith("You are the main agent"),
    message: textOf(messages[spokenAt]),
    stepsSinceMessage: messages.slice(spokenAt).filter(({ role }) => role === "assistant").length,
    step: ofRole("assistant").length,
    results: ofRole("tool").map(textOf),
    tools: tools.map((tool) => tool.function.name),
  };
}

/**
 * A model on loopback that speaks each provider's wire format. `respond` gets each turn in one neutral shape. A proxy in
 * front keeps the requests as they were sent, and lets `rewrite` change the bytes of a response, or yield them in pieces.
 */
export async function startModel(respond = echo, { rewrite = (body) => body } = {}) {
  const model = { turns: [], requests: [], respond, prompts: () => model.turns.map(({ prompt }) => prompt) };
  const mock = new LLMock({ port: 0, logLevel: "silent", chunkSize: 2000 });
  mock.addFixture({
    match: { predicate: () => true },
    async response(request) {
      const turn = toTurn(request);
      model.turns.push(turn);
      const reply = await Promise.resolve(model.respond(turn));
      const usage = {
        input_tokens: 100,
        output_tokens: 10,
        prompt_tokens: 100,
        completion_tokens: 10,
        promptTokenCount: 100,
        candidatesTokenCount: 10,
      };
      return typeof reply === "string" ? { content: reply, usage } : reply.error ? reply : { usage, ...reply };
    },
  });
  await mock.start();

  const forward = async (request, response) => {
    const body = await text(request);
    const number = model.requests.push({ url: request.url, headers: request.headers, body: JSON.parse(body) });
    const upstream = await fetch(mock.url + request.url, {
      method: "POST",
      body,
      headers: { "content-type": "application/json" },
    });
    const headers = ["content-type", "retry-after"].flatMap((name) =>
      upstream.headers.has(name) ? [name, upstream.headers.get(name)] : [],
    );
    const sent = rewrite(await upstream.text(), number);
    await pipeline(Readable.from(sent), response.writeHead(upstream.status, headers));
  };
  const proxy = createServer((request, response) => void forward(request, response).catch(() => response.destroy()));
  const url = `http://127.0.0.1:${await listen(proxy)}`;
  onTestFinished(() => {
    proxy.close().closeAllConnections();
    void mock.stop();
  });
  return Object.assign(model, { url, env: { STEP_BASE_URL: `${url}/v1`, STEP_API_KEY: KEY, STEP_MODEL: "stand-in" } });
}
