import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { unusedPort } from "../../support/machine.js";
import { matching } from "../../support/matching.js";
import { answer, call, calls, echo, httpError, KEY } from "../../support/model.js";
import { createProject } from "../../support/project.js";

/** `cached` reports 80 of the 100 input tokens as read from the cache. `end` is where the stream's closing events begin. */
const FORMATS = [
  {
    model: "anthropic/claude-sonnet-4-5",
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY }),
    path: /^\/v1\/messages$/,
    cached: (body) => body.replace('"input_tokens":100', '"input_tokens":20,"cache_read_input_tokens":80'),
    end: "event: message_delta",
    // Per million tokens: $3 in, $0.30 cached, $15 out.
    costUsd: (20 * 3 + 80 * 0.3 + 10 * 15) / 1e6,
  },
  {
    model: "openai/gpt-4.1",
    env: (url) => ({ OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: KEY }),
    path: /^\/v1\/responses$/,
    cached: (body) =>
      body.replace(
        /"usage":\{"input_tokens":100.*?"total_tokens":\d+/,
        '"usage":{"input_tokens":100,"output_tokens":10,"input_tokens_details":{"cached_tokens":80}',
      ),
    end: "event: response.completed",
    costUsd: (20 * 2 + 80 * 0.5 + 10 * 8) / 1e6,
  },
  {
    model: "google/gemini-2.5-flash",
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY }),
    path: /^\/v1beta\/models\/gemini-2.5-flash:streamGenerateContent/,
    cached: (body) => body.replace('"promptTokenCount":100', '"promptTokenCount":100,"cachedContentTokenCount":80'),
    end: /data: [^\n]*finishReason/,
    costUsd: (20 * 0.3 + 80 * 0.03 + 10 * 2.5) / 1e6,
  },
  {
    model: "local/some/model",
    env: () => ({ LOCAL_KEY: KEY }),
    path: /^\/v1\/chat\/completions$/,
    cached: (body) =>
      body.replace('"prompt_tokens":100', '"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":80}'),
    end: /data: [^\n]*"finish_reason":"stop"/,
    costUsd: null,
  },
];

async function projectOn(format, options) {
  const project = await createProject(options);
  const config = `[providers.local]\napi = "openai-compatible"\nbase_url = "${project.model.url}/v1"\napi_key_env = "LOCAL_KEY"\n`;
  project.writeHome({ ".stepcode/config.toml": config });
  Object.assign(project.env, format.env(project.model.url), { STEPFLOW_MODEL: format.model });
  return project;
}

/** Each agent of the contract's script meets one situation. The replies of each are given in turn. */
const contractReplies = () => ({
  cut: [
    `BROKEN ${"text ".repeat(1000)}`,
    httpError(500, "oops"),
    httpError(429, "slow down", { retryAfter: 1 }),
    "whole",
  ],
  count: [
    calls(["read_file", { path: "a.txt" }], ["read_file", { path: "b.txt" }]),
    calls(["teleport", {}], ["read_file", { file: "a.txt" }]),
    answer({ count: "two" }),
    answer({ count: 2 }),
  ],
  refused: [httpError(400, `bad request with ${KEY}`)],
});
const CONTRACT = `
  const schema = { type: "object", properties: { count: { type: "integer" }, note: { type: "string" } }, required: ["count"] };
  return [await agent("cut"), await agent("héllo 🌍"), await agent("count", { schema }), await agent("refused")];`;

test.each(FORMATS)("the agent loop keeps its contract on $model", async (format) => {
  const replies = contractReplies();
  const project = await projectOn(format, {
    files: { "a.txt": "alpha", "b.txt": "beta" },
    respond: (turn) => replies[turn.prompt]?.shift() ?? echo(turn),
    rewrite: (body, number) => (number === 1 ? body.slice(0, body.search(format.end)) : format.cached(body)),
  });
  const run = await project.run(CONTRACT);
  expect(run).toMatchObject({ code: 3, value: ["whole", "<héllo 🌍>", { count: 2 }, null] });
  const taskOf = async (label) => (await project.cli("show", "last", label, "--json")).json;
  const { requests, turns } = project.model;

  // A reply is streamed from the provider's own path, and priced with its cached tokens.
  expect(requests[0].url).toMatch(format.path);
  expect(JSON.stringify(requests[0].headers)).toContain(KEY);
  expect((await taskOf("héllo 🌍")).usage).toEqual({
    inputTokens: 100,
    cachedTokens: 80,
    outputTokens: 10,
    costUsd: format.costUsd && expect.closeTo(format.costUsd, 9),
  });

  // A cut stream and a server error are asked again. Neither is kept, and the cut stream's cost counts.
  const cut = await taskOf("cut");
  expect(cut.transcript.map(({ kind }) => kind)).toEqual(["start", "spending", "reply", "end"]);
  expect(cut.usage).toMatchObject({ outputTokens: expect.toSatisfy((tokens) => tokens > 900), estimated: true });
  expect(JSON.stringify(cut)).not.toContain("BROKEN");

  // Tools run, bad calls come back as errors, and an answer that misses the schema is repaired.
  expect(turns.findLast(({ prompt }) => prompt === "count").results).toEqual(
    matching(/alpha/, /beta/, /no tool \W+teleport/, /Wrong arguments/, /count must be integer/),
  );
  expect(run.stderr).toContain("1 repaired");
  expect(JSON.stringify(requests.map(({ body }) => body))).not.toContain('"strict":true');

  // Only the agent whose request is refused fails, and no record holds the key.
  expect(run.failures).toMatchObject([{ label: "refused", error: expect.stringContaining("HTTP 400") }]);
  for (const file of ["events.jsonl", "setup.json", "worker.log"])
    expect(readFileSync(project.record(run.runId, file), "utf8")).not.toContain(KEY);
});

test("Anthropic gets cache marks on the system prompt and the latest message, and its signed reasoning back", async () => {
  const replies = [{ ...call("list_directory", {}), reasoning: "let me look", reasoningSignature: "signed" }, "done"];
  const project = await projectOn(FORMATS[0], { respond: () => replies.shift() });
  await project.run(`return agent("look", { effort: "high", model: "claude-sonnet-4-6" });`);
  const { system, messages, output_config } = project.model.requests[1].body;
  expect([system[0], ...messages.map(({ content }) => content.at(-1))].map((part) => part.cache_control?.type)).toEqual(
    ["ephemeral", undefined, undefined, "ephemeral"],
  );
  expect(messages[1].content[0]).toEqual({ type: "thinking", thinking: "let me look", signature: "signed" });
  expect(output_config.effort).toBe("high");
});

test("Ollama needs no key, and aliases map through [models] or else to the run's model with one warning", async () => {
  const project = await createProject({ home: { ".stepcode/config.toml": `[models]\nhaiku = "ollama/small"\n` } });
  project.env.OLLAMA_HOST = project.model.url.replace("http://", "");
  const run = await project.run(
    `for (const model of ["haiku", "opus", "opus", "inherit"]) await agent("a", { model });`,
    "--model",
    "ollama/big",
  );
  expect(project.model.turns.map(({ model }) => model)).toEqual(["small", "big", "big", "big"]);
  expect(run.stderr.match(/Warning: The model "opus"/g)).toHaveLength(1);
});

test("with only an Anthropic key, Claude Code's names reach their families", async () => {
  const project = await createProject();
  Object.assign(project.env, { STEP_API_KEY: "", ANTHROPIC_BASE_URL: project.model.url, ANTHROPIC_API_KEY: KEY });
  const run = await project.run(
    `for (const model of [null, "Haiku", "sonnet[1m]"]) await agent("a", { model });`,
    "--model",
    "opus",
  );
  expect(project.model.turns.map(({ model }) => model)).toEqual([
    "claude-opus-5-5",
    "claude-haiku-5-5",
    "claude-sonnet-5-5",
  ]);
  expect(run.stderr).not.toContain("Warning");
});

describe("a run that no agent can work in", () => {
  const SCRIPT = `return parallel([1, 2, 3].map((n) => () => agent("task " + n)));`;

  test("fails without a model and shows how to set one; resume then takes it up", async () => {
    const project = await createProject();
    project.env.STEP_API_KEY = "";
    const run = await project.run(SCRIPT);
    expect(run).toMatchObject({
      code: 1,
      value: null,
      failures: [{ error: expect.stringMatching(/No model is set up.*ANTHROPIC_API_KEY/) }],
    });
    project.env.STEP_API_KEY = KEY;
    expect(await project.resume()).toMatchObject({ code: 0, value: ["<task 1>", "<task 2>", "<task 3>"] });
  });

  test("fails quickly on a provider that has never answered, naming its address", async () => {
    const project = await createProject();
    project.env.STEP_BASE_URL = `http://127.0.0.1:${await unusedPort()}/v1`;
    const run = await project.run(SCRIPT);
    expect(run).toMatchObject({
      code: 1,
      value: null,
      failures: [{ error: expect.stringContaining(project.env.STEP_BASE_URL) }],
    });
  });

  test("halts at once on an unknown model that comes as a 400, although its provider has answered", async () => {
    const project = await createProject({
      respond: (turn) =>
        turn.model === "typo" ? httpError(400, "The requested model 'typo' does not exist.") : echo(turn),
    });
    const run = await project.run(
      `await agent("first"); await parallel([1, 2, 3].map((n) => () => agent("task " + n, { model: "step/typo" }))); await job("touch next");`,
      "--concurrency",
      "1",
    );
    expect(run).toMatchObject({
      code: 1,
      failures: [{ error: expect.stringMatching(/does not exist. Check the model's id/) }],
    });
    expect([project.model.prompts(), project.has("next")]).toEqual([["first", "task 1"], false]);
  });

  test("halts once a sign-in page has come twice in a row", async () => {
    const project = await createProject({ intercept: () => ({ type: "text/html", body: "<title>Sign in</title>" }) });
    const run = await project.run(SCRIPT, "--concurrency", "1");
    expect(run).toMatchObject({ code: 1, value: null, agents: { failed: 1 } });
    expect(run.failures.at(-1)).toMatchObject({ label: "run", error: expect.stringContaining("Sign in") });
  });

  test("pauses when its key is rejected, turns no queued work into nulls, and goes on with another key", async () => {
    const project = await createProject({ respond: () => httpError(401, "invalid key") });
    const run = await project.run(SCRIPT, "--concurrency", "1");
    expect(run).toMatchObject({ code: 4, status: "paused", value: null, failures: [] });
    expect(run.stderr).toMatch(/Check STEP_API_KEY.*stepflow resume/s);
    expect((await project.cli("show", "last")).stdout).toMatch(/auth-required +general/);
    expect(project.model.requests).toHaveLength(1);

    project.model.respond = echo;
    project.env.STEP_API_KEY = "another-key";
    expect(await project.resume()).toMatchObject({ code: 0, value: ["<task 1>", "<task 2>", "<task 3>"] });
    expect(project.model.requests.at(-1).headers.authorization).toBe("Bearer another-key");
  });

  test("is refused before it starts if the provider's address has no scheme", async () => {
    const project = await createProject();
    project.env.STEP_BASE_URL = "127.0.0.1:1/v1";
    expect(await project.run(SCRIPT)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("must start with http://"),
    });
  });
});
