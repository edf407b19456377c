import { createServer } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { LLMock } from "@copilotkit/aimock";
import { expect, onTestFinished } from "vitest";
import { BatchServer } from "./batches.js";
import { listen } from "./machine.js";
import { complaintAbout, signReply, thinkingOf } from "./provider-rules.js";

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

function send({ status = 200, type = "application/json", body }, response) {
  const isJson = Object.getPrototypeOf(body) === Object.prototype;
  response.writeHead(status, { "content-type": type });
  return pipeline(Readable.from(isJson ? JSON.stringify(body) : body), response);
}

/**
 * A model on loopback that speaks each provider's wire format. `respond` gets each turn in one neutral shape. A proxy in
 * front keeps the requests as they were sent, and refuses what the provider would, which fails the test. It lets
 * `rewrite` change the bytes of a response or yield them in pieces, and `intercept` give `{status, type, body}` itself.
 */
export async function startModel(respond = echo, { rewrite = (body) => body, intercept } = {}) {
  const model = { turns: [], requests: [], respond, prompts: () => model.turns.map(({ prompt }) => prompt) };
  const complaints = [];
  const mock = new LLMock({ port: 0, logLevel: "silent", chunkSize: 2000 });
  mock.addFixture({
    match: { predicate: () => true },
    async response(request) {
      const turn = toTurn(request);
      model.turns.push(turn);
      // The mock's own answer to a mistake in a test is a 500, which a run would wait out for ever.
      const reply = await Promise.resolve(turn)
        .then(model.respond)
        .catch((error) => complaints.push(error.stack) && httpError(400, "The test's model has failed"));
      const usage = {
        input_tokens: 100,
        output_tokens: 10,
        prompt_tokens: 100,
        completion_tokens: 10,
        promptTokenCount: 100,
        candidatesTokenCount: 10,
      };
      if (reply.error) return reply;
      return { usage, ...thinkingOf(turn.model), ...(typeof reply === "string" ? { content: reply } : reply) };
    },
  });
  await mock.start();
  model.batches = new BatchServer(mock.url, (text) => complaints.push(text));

  const forward = async (request, response) => {
    const body = await text(request);
    if (BatchServer.serves(request.url)) return send(await model.batches.respond(request, body), response);
    if (request.method === "GET") return response.end("{}");
    const received = { url: request.url, headers: request.headers, body: JSON.parse(body) };
    const number = model.requests.push(received);
    const message = complaintAbout(received);
    if (message) complaints.push(message);
    const own = message ? { status: 400, body: { error: { message } } } : intercept?.(received);
    if (own) return send(own, response);
    const upstream = await fetch(mock.url + request.url, {
      method: "POST",
      body,
      headers: { "content-type": "application/json" },
    });
    const headers = ["content-type", "retry-after"].flatMap((name) =>
      upstream.headers.has(name) ? [name, upstream.headers.get(name)] : [],
    );
    const reply = await upstream.text();
    const sent = rewrite(upstream.ok ? signReply(received, reply) : reply, number, received);
    return pipeline(Readable.from(sent), response.writeHead(upstream.status, headers));
  };
  const proxy = createServer((request, response) => void forward(request, response).catch(() => response.destroy()));
  const url = `http://127.0.0.1:${await listen(proxy)}`;
  onTestFinished(() => {
    proxy.close().closeAllConnections();
    void mock.stop();
    expect(complaints, "what a real provider would have refused").toEqual([]);
  });
  return Object.assign(model, { url, env: { STEP_BASE_URL: `${url}/v1`, STEP_API_KEY: KEY, STEP_MODEL: "stand-in" } });
}

/** A config in which every provider is the stand-in. `gateway` speaks Chat Completions, as the run's model does. */
export function everyProvider({ url }) {
  const tables = { anthropic: url, openai: `${url}/v1`, google: url, gateway: `${url}/v1` };
  return Object.entries(tables)
    .map(([id, address]) => `[providers.${id}]\nbase_url = "${address}"\napi_key_env = "STEP_API_KEY"\n`)
    .join("")
    .concat('[models]\ndefault = "step/stand-in"\n');
}
