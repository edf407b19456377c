import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../support/machine.js";
import { everyProvider } from "../../support/model.js";
import { follower, plan, read, repository } from "../../support/plans.js";

const search = (more) => ["web_search", { query: "node release", ...more }];
const PAGE = { url: "https://nodejs.example/blog", title: "Node blog" };
const stream = (events) => ({
  type: "text/event-stream",
  body: events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""),
});

function anthropicSearch() {
  const block = (index, content, delta) => [
    { type: "content_block_start", index, content_block: content },
    ...(delta ? [{ type: "content_block_delta", index, delta }] : []),
    { type: "content_block_stop", index },
  ];
  const found = [{ type: "web_search_result", ...PAGE, encrypted_content: "x", page_age: null }];
  return stream([
    {
      type: "message_start",
      message: { id: "m", model: "m", role: "assistant", content: [], usage: { input_tokens: 1000 } },
    },
    ...block(
      0,
      { type: "server_tool_use", id: "s", name: "web_search", input: {} },
      { type: "input_json_delta", partial_json: '{"query":"a"}' },
    ),
    ...block(1, { type: "web_search_tool_result", tool_use_id: "s", content: found }),
    ...block(2, { type: "text", text: "" }, { type: "text_delta", text: "It is out." }),
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 10 } },
    { type: "message_stop" },
  ]);
}

function openAiSearch() {
  const item = (output_index, fields, ...between) => [
    { type: "response.output_item.added", output_index, item: fields },
    ...between,
    { type: "response.output_item.done", output_index, item: fields },
  ];
  const annotation = { type: "url_citation", ...PAGE, start_index: 0, end_index: 1 };
  return stream([
    ...item(0, { type: "web_search_call", id: "s", status: "completed", action: { type: "search", query: "a" } }),
    ...item(
      1,
      { type: "message", id: "m" },
      { type: "response.output_text.delta", item_id: "m", delta: "It is out." },
      { type: "response.output_text.annotation.added", annotation },
    ),
    { type: "response.completed", response: { usage: { input_tokens: 1000, output_tokens: 10 } } },
  ]);
}

function geminiSearch() {
  const groundingMetadata = { groundingChunks: [{ web: { uri: PAGE.url, title: PAGE.title } }] };
  const candidate = {
    content: { role: "model", parts: [{ text: "It is out." }] },
    finishReason: "STOP",
    groundingMetadata,
  };
  return stream([{ candidates: [candidate], usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 10 } }]);
}

const MODELS = ["anthropic/claude-sonnet-5-5", "openai/gpt-5.6", "google/gemini-3.8-flash"];
const onEach = (models, prompt) =>
  `return parallel(${JSON.stringify(models)}.map((model) => () => agent(${prompt}, { model, agentType: "Explore", label: model })));`;

test("web_search uses each provider's own search, is paid for, and warns where there is none", async () => {
  const intercept = ({ body: { tools: [tool] = [] } }) => {
    if (tool?.type === "web_search_20250305") return anthropicSearch();
    return tool?.type === "web_search" ? openAiSearch() : tool?.googleSearch && geminiSearch();
  };
  const project = await repository({ "a.txt": "" }, follower, { config: everyProvider, intercept });
  const run = await project.run(onEach([...MODELS, "gateway/other"], plan(search())));
  expect(run.value).toEqual([
    ...MODELS.map(() => expect.stringMatching(/It is out\.[\s\\n]+Node blog[\s\\n]+https:..nodejs/)),
    expect.stringMatching(/no tool "web_search"/),
  ]);
  expect(run.stderr.match(/Name a service under \[web_search\]/g)).toHaveLength(1);
  expect(run.usage.inputTokens).toBe(8 * 100 + 3 * 1000);
  // Anthropic charges $10 for 1,000 searches, which is more than these tokens cost.
  expect((await project.cli("show", "last", MODELS[0], "--json")).json.usage.costUsd).toBeGreaterThan(0.01);
});

test("web_search uses a configured service, whose key commands do not get, and keeps to the asked domains", async () => {
  const requests = [];
  const results = [
    { ...PAGE, description: "It is out." },
    { url: "https://spam.example/", title: "Spam" },
  ];
  const server = createServer((request, response) => {
    requests.push({ url: decodeURIComponent(request.url), key: request.headers["x-subscription-token"] });
    void text(request).then(() => response.end(JSON.stringify({ web: { results } })));
  });
  onTestFinished(() => server.close().closeAllConnections());
  const config = `[web_search]\nservice = "brave"\nurl = "http://127.0.0.1:${await listen(server)}/search"\n`;
  const project = await repository({ "a.txt": "" }, follower, { config });
  project.env.BRAVE_API_KEY = "dummy-search-key";
  const steps = plan(search({ blocked_domains: ["spam.example"] }), [
    "run_command",
    { command: "echo ${BRAVE_API_KEY-unset}" },
  ]);
  expect((await project.run(`return agent(${steps});`)).value).toBe(
    `${PAGE.title}\n${PAGE.url}\nIt is out.|Exit code: 0\nunset\n`,
  );
  expect(requests).toEqual([{ url: "/search?q=node+release+-site:spam.example", key: "dummy-search-key" }]);
});

test("read_file shows an image in each provider's format, and tells a model that takes none", async () => {
  const png = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), Buffer.from("pixels")]);
  const data = png.toString("base64");
  const intercept = ({ body }) =>
    body.model === "text-only" && JSON.stringify(body).includes(data)
      ? { status: 400, body: { error: { message: "This model does not support image input" } } }
      : undefined;
  const project = await repository({ "a.jpg": png, "b.png": "text" }, follower, { config: everyProvider, intercept });
  const run = await project.run(
    onEach([...MODELS, "gateway/other", "gateway/text-only"], plan(read("a.jpg"), read("b.png"))),
  );
  const lastTo = (id) =>
    JSON.stringify(project.model.requests.findLast(({ url, body }) => body.model === id || url.includes(id)).body);
  expect(lastTo("claude-sonnet-5-5")).toContain(
    `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"${data}"}`,
  );
  expect(lastTo("gpt-5.6")).toContain(`{"type":"input_image","image_url":"data:image/png;base64,${data}"`);
  expect(lastTo("gemini-3.8-flash")).toContain(`{"inlineData":{"mimeType":"image/png","data":"${data}"}`);
  expect(lastTo("other")).toContain(`{"type":"image_url","image_url":{"url":"data:image/png;base64,${data}"`);
  expect([run.status, run.value[4], run.stderr]).toEqual([
    "completed",
    expect.stringMatching(
      /^\[An image: image\/png, 14 bytes.*\n\[You cannot be shown this image.*\|Error: b\.png is not a PNG/,
    ),
    expect.stringMatching(/gateway\/text-only refuses an image/),
  ]);
});
