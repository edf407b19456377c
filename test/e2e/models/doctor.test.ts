import { expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { answer, call, everyProvider, httpError } from "../../support/model.js";
import { createProject } from "../../support/project.js";

function capable({ prompt, step, last }) {
  if (prompt.startsWith("Read")) return step === 0 ? call("read_file", { path: "README.md" }) : last;
  return prompt.startsWith("List") ? answer({ numbers: [1, 2, 3] }) : "ready";
}

async function live(project, model) {
  const { code, json } = await project.cli("doctor", "--live", "--json", "--model", model);
  return [code, ...json.slice(7).map(({ name, status, text }) => `${name} ${status} ${text}`)];
}

test("doctor --live says what works with a model and what that cost, and leaves no records", async () => {
  const seen = new Set();
  const project = await createProject({
    config: everyProvider,
    files: { "AGENTS.md": "A secret of the project" },
    respond: (turn) =>
      ({ lazy: "I would guess 1234", broke: httpError(429, "No", { retryAfter: 600 }) })[turn.model] ?? capable(turn),
    rewrite(body, _number, request) {
      const json = JSON.stringify(request.body);
      const isRepeated = seen.size === seen.add(json).size;
      return isRepeated ? body.replace('"input_tokens":100', '"input_tokens":20,"cache_read_input_tokens":80') : body;
    },
  });
  const [good, lazy, broke] = await Promise.all(
    ["anthropic/claude-sonnet-4-5", "step/lazy", "step/broke"].map((model) => live(project, model)),
  );
  expect(good).toEqual([
    0,
    'text ok anthropic/claude-sonnet-4-5 answers: "ready"',
    "tool ok It called a tool, and used the result",
    'schema ok Its answer fits a schema: {"numbers":[1,2,3]}',
    "cache ok 80 of 100 input tokens came from the cache",
    "cost ok These calls took 660 tokens, $0.0025.",
  ]);
  expect(lazy).toEqual([
    1,
    ...matching(
      /^text ok/,
      /^tool error .*1234/,
      /^schema error No answer fitted/,
      /^cache warning/,
      /^cost warning .*\[prices."step\/lazy"\]/,
    ),
  ]);
  expect(broke.slice(0, 3)).toEqual([
    1,
    ...matching(/^text error .*HTTP 429: No. A run would wait/, "tool warning Not tried"),
  ]);
  expect(project.runIds()).toEqual([]);
  expect(JSON.stringify(project.model.requests)).not.toContain("A secret");
});
