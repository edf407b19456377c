import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { apiError, errored } from "../../support/batches.js";
import { matching } from "../../support/matching.js";
import { call, echo, everyProvider, holding } from "../../support/model.js";
import { createProject, kill } from "../../support/project.js";

const CLAUDE = ["--model", "anthropic/claude-sonnet-4-5", "--economy"];
/** In dollars, for the stand-in's 100 input and 10 output tokens. */
const CLAUDE_CALL = (100 * 3 + 10 * 15) / 1e6;

const fanOut = (count) => `return parallel(Array.from({ length: ${count} }, (_, n) => agent("task " + n)));`;
const answers = (count) => Array.from({ length: count }, (_, n) => `<task ${n}>`);
const promptOf = ({ messages }) => messages[0].content[0].text;
const ofType = (project, type) => project.events().filter((event) => event.type === type);
const warnings = (project) => ofType(project, "warning").map(({ text }) => text);
const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const submitted = (project, count) =>
  expect.poll(() => sum(ofType(project, "batch.submitted").map(({ calls }) => calls))).toBe(count);

test("60 agents share a few batches, hold no slot, and repeat nothing after a SIGKILL or a pause", async () => {
  const project = await createProject({
    files: { "a.txt": "" },
    respond: (turn) => (turn.step === 0 ? call("read_file", { path: "a.txt" }) : echo(turn)),
    config: everyProvider,
  });
  const { batches, turns, requests } = project.model;
  batches.isHeld = true;
  project.start(fanOut(60), ...CLAUDE, "--concurrency", "4");
  await submitted(project, 60);
  const [record] = readdirSync(project.record(project.runIds()[0], "batches/submitted"));
  expect(readFileSync(project.record(project.runIds()[0], "batches/submitted", record), "utf8")).toContain("msgbatch_");
  const killed = project.workerPid();
  kill(killed);
  await expect.poll(() => project.workerPid() ?? killed).not.toBe(killed);
  expect((await project.cli("show", "last")).stdout.match(/waits for a batch/g)).toHaveLength(60);
  await project.cli("pause", "last");
  batches.isHeld = false;

  const { status, value, usage } = await project.resume();
  expect([status, value]).toEqual(["completed", answers(60)]);
  expect([sum(batches.sizes), turns.length, requests.length]).toEqual([120, 120, 0]);
  expect(batches.all.length).toBeLessThanOrEqual(6);
  expect(usage.costUsd).toBeCloseTo((120 * CLAUDE_CALL) / 2, 8);
  const marks = [batches.all[0], batches.all.at(-1)].map(({ requests: [{ params }] }) =>
    JSON.stringify(params).match(/"ephemeral"[^}]*/g),
  );
  expect(marks).toEqual([1, 2].map((count) => Array(count).fill('"ephemeral","ttl":"1h"')));
});

test("a batch whose submission is cut off is found again among the account's others", async () => {
  const project = await createProject({ config: everyProvider });
  const { batches } = project.model;
  const params = { model: "claude-sonnet-4-5", max_tokens: 1, messages: [{ role: "user", content: "other" }] };
  batches.afterCreate = () => {
    for (const size of [2, 1, 2]) batches.add(Array.from({ length: size }, (_, n) => ({ custom_id: `x${n}`, params })));
    throw new Error("The connection is dropped");
  };
  expect(await project.run(fanOut(2), ...CLAUDE)).toMatchObject({ status: "completed", value: answers(2) });
  expect(batches.all).toHaveLength(4);
  expect(ofType(project, "batch.submitted")).toMatchObject([{ batch: "msgbatch_1", calls: 2 }]);
});

test("each result is dealt with by itself, and a rate limit delays the submission", async () => {
  const project = await createProject({ config: everyProvider });
  const { batches } = project.model;
  const rejections = [apiError(429, "rate_limit_error", "Too many batches")];
  batches.reject = () => rejections.pop();
  const results = {
    expired: { type: "expired" },
    overloaded: errored("overloaded_error", "Overloaded"),
    invalid: errored("invalid_request_error", "This prompt was flagged"),
    effort: errored("invalid_request_error", "This model does not support the effort parameter."),
  };
  batches.resultFor = (params, { id }) => (id === "msgbatch_1" ? results[promptOf(params)] : undefined);
  const script = `return pipeline(["fine", "expired", "overloaded", "invalid", "effort"], (prompt) =>
    agent(prompt, { effort: prompt === "effort" ? "low" : undefined }));`;
  const run = await project.run(script, "--model", "anthropic/claude-opus-5-5", "--economy");
  expect(run).toMatchObject({
    status: "partial",
    value: ["<fine>", "<expired>", "<overloaded>", null, "<effort>"],
    failures: [{ error: expect.stringContaining("This prompt was flagged") }],
    usage: { inputTokens: 400 },
  });
  expect(batches.sizes).toEqual([5, 3]);
  expect(run.stderr).toMatch(/Holding back.*Too many batches.*Submitted 5 model calls to anthropic as the batch/s);
  expect(warnings(project).sort()).toEqual(matching(/expired/, /effort "low" has no effect/));
});

test("stop cancels the open batch, and a resume uses what it had finished", async () => {
  const project = await createProject({ config: everyProvider });
  const { batches, requests } = project.model;
  batches.isHeld = true;
  batches.resultFor = (params) => (promptOf(params) === "task 1" ? "succeeded" : undefined);
  project.start(fanOut(3), ...CLAUDE);
  await submitted(project, 3);
  batches.reject = () => apiError(401, "authentication_error", "Invalid key");
  expect((await project.cli("stop", "last")).stderr).toContain("msgbatch_1 of 3 model calls may still be open");
  batches.reject = undefined;
  expect((await project.cli("stop", "last")).stderr).not.toContain("Warning");
  expect(batches.all).toMatchObject([{ isCancelled: true }]);
  const { value, usage } = await project.resume("--no-economy");
  expect([value, requests.map(({ body }) => promptOf(body)).sort()]).toEqual([answers(3), ["task 0", "task 2"]]);
  expect(usage.costUsd).toBeCloseTo(2.5 * CLAUDE_CALL, 8);
});

test("a batch that the key cannot see is paid for again only with --no-economy", async () => {
  const project = await createProject({ config: everyProvider });
  const { batches, requests } = project.model;
  batches.reject = ({ id }) => id && apiError(404, "not_found_error", "No such batch");
  const paused = await project.run(fanOut(2), ...CLAUDE);
  expect([paused.status, batches.sizes]).toEqual(["paused", [2]]);
  expect(paused.stderr).toContain("Resume with the key that submitted it");
  expect(await project.resume("--no-economy")).toMatchObject({ status: "completed", value: answers(2) });
  expect([batches.sizes, requests.length]).toEqual([[2], 2]);
});

test("a summary goes through a batch as any other call, and the store has what a batch has answered", async () => {
  const respond = ({ system, message }) => {
    if (system.startsWith("You are given the record")) return "My notes.";
    return message.includes("My notes.") ? "Done." : call("list_directory", {});
  };
  const project = await createProject({ config: everyProvider, respond });
  const { batches } = project.model;
  batches.resultFor = ({ messages }) =>
    messages.length > 1 ? errored("invalid_request_error", "prompt is too long") : undefined;
  const first = await project.run(fanOut(1), ...CLAUDE, "--reuse");
  expect([first.value, batches.sizes]).toEqual([["Done."], [1, 1, 1, 1]]);
  expect(await project.run(fanOut(1), ...CLAUDE, "--reuse")).toMatchObject({ value: ["Done."], saved: first.usage });
  expect(batches.all).toHaveLength(4);
});

test("the budget counts the calls that wait for a batch, and their replies are collected when it is spent", async () => {
  const usage = { input_tokens: 5000, output_tokens: 10 };
  const project = await createProject({ config: everyProvider, respond: () => ({ content: "Done.", usage }) });
  const run = await project.run(fanOut(20), ...CLAUDE, "--budget", "5k", "--concurrency", "1");
  const [size] = project.model.batches.sizes;
  expect([size > 1, size < 5, project.model.batches.all.length]).toEqual([true, true, 1]);
  expect(run).toMatchObject({ status: "paused", agents: { completed: size }, usage: { inputTokens: 5000 * size } });
});

test("OpenAI and Gemini are asked for flex, and whatever has no such tier warns once and pays the full price", async () => {
  const rejection = { status: 400, body: { error: { message: "Invalid service_tier argument" } } };
  const project = await createProject({
    config: (model) => `${everyProvider(model)}[prices."google/own"]\ninput = 2\noutput = 20\n`,
    intercept: ({ body }) => (body.model === "gpt-5-pro" && body.service_tier ? rejection : undefined),
  });
  project.model.batches.reject = () => apiError(404, "not_found_error", "Not found");
  const models = ["openai/gpt-5", "google/own", "openai/gpt-4.1", "openai/gpt-5-pro", "gateway/any", CLAUDE[1]];
  const script = `for (const model of ${JSON.stringify(models)}) for (const n of [1, 2]) await agent("a", { model, phase: model });`;
  const { status, phases } = await project.run(script, "--economy");
  expect(status).toBe("completed");
  const tiers = project.model.requests.map(({ body }) => body.service_tier ?? body.serviceTier ?? "-");
  expect(tiers.join(" ")).toBe("flex flex flex flex - - flex - - - - - -");
  const millionths = phases.map(({ usage }) => Math.round(usage.costUsd * 1e6));
  expect(millionths).toEqual([225, 400, 560, 5400, 0, 900]);
  expect(warnings(project)).toEqual(
    matching(/gpt-4.1 has no flex/, /gpt-5-pro has no flex/, /gateway has no half-price/, /has no Message Batches/),
  );
});

test("siblings wait until the first call has warmed the prompt cache, if their prefix can be cached", async () => {
  const { respond, held, open } = holding(() => true);
  const project = await createProject({
    files: { "AGENTS.md": "Keep to the style of the code around you.\n".repeat(100) },
    config: everyProvider,
    respond,
    rewrite: (body, number) =>
      body.replace('"input_tokens":100', `$&,"cache_read_input_tokens":${number > 4 ? 700 : 0}`),
  });
  // Haiku caches no prefix as short as this one.
  const { done } = project.start(`await pipeline(["sonnet", "haiku"], (name) =>
    pipeline([1, 2, 3], (n) => agent("task " + n, { model: "anthropic/claude-" + name + "-4-5" })));`);
  await expect.poll(() => held.filter(({ model }) => model.includes("haiku")).length).toBe(3);
  expect(held.filter(({ model }) => model.includes("sonnet"))).toHaveLength(1);
  open();
  expect((await done).stderr).toContain("70% of the input was read from the provider's prompt cache.");
});
