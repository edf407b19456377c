import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { answer, call, everyProvider, httpError } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const TOOLS = {
  read: (path) => call("read_file", { path }),
  search: (pattern) => call("search_files", { pattern, path: "src" }),
  list: (path) => call("list_directory", { path }),
  write: (path) => call("write_file", { path, content: "written" }),
  run: (command) => call("run_command", { command }),
};

let votes = 0;

/** A prompt is a list of tool calls, such as `read a.txt; search TODO`. The answer is all that they returned. */
function follower({ prompt, step, results }) {
  if (prompt === "vote") return `vote ${++votes}`;
  const [, tool, argument] = /^(\w+) (.*)$/.exec(prompt.split("; ")[step] ?? "") ?? [];
  return tool ? TOOLS[tool](argument) : results.join("|");
}

/** Runs the script, and adds the model calls that it paid for as `prompt@step`. */
async function run(project, script, ...flags) {
  project.model.turns.length = 0;
  const ended = await project.run(script, ...flags);
  return { ...ended, paid: project.model.turns.map(({ prompt, step }) => `${prompt}@${step}`).sort() };
}

test("a second run pays for exactly the steps after the outputs that differ, in any clone", async () => {
  const files = { "src/a.ts": "one\n", "src/b.ts": "two // TODO\n", "c.txt": "three\n" };
  const script = `export const meta = { reuse: true };
    const { logPath } = await job("echo logged");
    const answers = await parallel([
      agent("read c.txt; read src/a.ts; read c.txt", { label: "reader" }),
      agent("read src/b.ts; search TODO", { label: "searcher" }),
      agent("write out/made.txt; run seq 20000 && echo x >> out/count.txt; read nowhere.txt; read " + logPath),
      agent("write src/no.ts", { readOnly: ["src"] }),
    ]);
    return { answers, votes: await pipeline([1, 2, 3], () => agent("vote")) };`;
  const original = await createProject({ files, respond: follower });
  const first = await run(original, script);
  expect(first).toMatchObject({ status: "completed", saved: { inputTokens: 0 }, usage: { inputTokens: 1700 } });
  expect(new Set(first.value.votes).size).toBe(3);
  expect(first.value.answers[2]).toContain("logged");

  const clone = await createProject({ files, respond: follower });
  clone.env.STEPFLOW_CACHE_DIR = original.env.STEPFLOW_CACHE_DIR;
  const second = await run(clone, script, "--budget", "1");
  expect(second).toMatchObject({ paid: [], value: first.value, saved: first.usage, agents: { total: 7, reused: 7 } });
  expect(second.usage).toEqual({ inputTokens: 0, outputTokens: 0, costUsd: 0 });
  expect(second.stderr).toContain("Reused 17 of 17 model calls with reuse on, which saved 1,870 tokens");
  expect([clone.read("out/made.txt"), clone.read("out/count.txt")]).toEqual(["written", "x\n"]);

  const change = () => {
    rmSync(join(clone.dir, "out"), { recursive: true });
    clone.write({ "src/a.ts": "edited\n", "src/new.ts": "// TODO\n" });
  };
  change();
  const third = await run(clone, script);
  expect(third.paid).toEqual([
    "read c.txt; read src/a.ts; read c.txt@2",
    "read c.txt; read src/a.ts; read c.txt@3",
    "read src/b.ts; search TODO@2",
  ]);
  expect([third.usage.inputTokens, third.saved.inputTokens]).toEqual([300, 1400]);
  const [reader, searcher] = await Promise.all(["reader", "searcher"].map((task) => clone.cli("show", "last", task)));
  expect(reader.stdout).toContain("Not reused from here on: src/a.ts changed");
  expect(searcher.stdout).toContain("Not reused from here on: src/new.ts changed");

  change();
  const without = await run(clone, script, "--no-reuse");
  expect([without.paid.length, without.value.answers.slice(0, 2)]).toEqual([17, third.value.answers.slice(0, 2)]);
});

test("after any edits, a run with reuse equals one without, and pays for just the requests that are new", async () => {
  const path = fc.constantFrom("src/a.txt", "src/b.txt", "src/deep/c.txt");
  const word = fc.constantFrom("red", "green", "blue");
  const step = fc.oneof(
    path.map((name) => `read ${name}`),
    word.map((text) => `search ${text}`),
    fc.constant("list src"),
  );
  const agents = fc.uniqueArray(
    fc.array(step, { minLength: 1, maxLength: 3 }).map((steps) => steps.join("; ")),
    { minLength: 8, maxLength: 8 },
  );
  const edits = fc.array(fc.tuple(path, fc.option(word, { freq: 4 })), { minLength: 1, maxLength: 2 });
  const [prompts] = fc.sample(agents, 1);
  const project = await createProject({ files: { "src/kept.txt": "" }, respond: follower });
  const script = `return pipeline(${JSON.stringify(prompts)}, (prompt) => parallel([agent(prompt), agent(prompt, { reuse: false })]));`;
  const seen = new Set();
  let hits = 0;
  for (const round of fc.sample(edits, Number(process.env.TEST_RUNS ?? 4))) {
    for (const [name, text] of round) {
      if (text === null) rmSync(join(project.dir, name), { force: true });
      else project.write({ [name]: `${text}\n` });
    }
    const { value, saved } = await run(project, script, "--reuse");
    expect(value.map(([reused]) => reused)).toEqual(value.map(([, fresh]) => fresh));
    // The agent without reuse makes every request once.
    const requests = project.model.turns.map(({ prompt, results }) => JSON.stringify([prompt, results]));
    const repeated = requests.filter((request, index) => requests.indexOf(request) < index);
    expect(repeated.sort()).toEqual([...new Set(requests)].filter((request) => !seen.has(request)).sort());
    for (const request of requests) seen.add(request);
    hits += saved.inputTokens / 100;
  }
  expect(hits).toBeGreaterThan(prompts.length);
});

test("a changed role, model, effort, schema or instruction misses, and a failure is never stored", async () => {
  const role = (text) => ({ ".claude/agents/mine.md": `---\nname: mine\ndescription: Mine\n---\n${text}\n` });
  const respond = ({ prompt, step, tools }) => {
    if (prompt === "refused") return step === 0 ? TOOLS.list(".claude") : httpError(400, "no");
    return tools.includes("structured_output") ? answer(prompt === "misfit" ? {} : { a: 1 }) : "Done.";
  };
  const project = await createProject({ files: role("Be brief."), respond, config: everyProvider });
  const script = `const schema = (type) => ({ type: "object", properties: { a: { type } }, required: ["a"] });
    await parallel([
      agent("same"),
      agent("role", { agentType: "mine", label: "role" }),
      agent("model", { model: "gateway/" + args.model }),
      agent("effort", { effort: args.effort }),
      agent("schema", { schema: schema(args.type) }),
      agent("refused"),
      agent("misfit", { schema: schema("number"), retries: 1 }),
    ]);`;
  const runWith = (args) => run(project, script, "--reuse", "--args", JSON.stringify(args));
  await runWith({ model: "one", effort: "low", type: "number" });
  project.write(role("Be thorough."));
  const changed = { model: "two", effort: "high", type: "integer" };
  expect((await runWith(changed)).paid).toEqual([
    "effort@0",
    "misfit@0",
    "model@0",
    "refused@0",
    "refused@1",
    "role@0",
    "schema@0",
  ]);
  expect((await project.cli("show", "last", "role")).stdout).toContain("its instructions changed");
  project.write({ "AGENTS.md": "Use tabs.\n" });
  expect((await runWith(changed)).paid).toHaveLength(8);
});

test("--fresh refills the store, a damaged entry misses, and `cache` shows and clears the store", async () => {
  const project = await createProject({ respond: follower });
  const script = 'return agent("vote");';
  const first = await run(project, script, "--reuse");
  const fresh = await run(project, script, "--fresh");
  expect(fresh.value).not.toBe(first.value);
  expect(await run(project, script, "--reuse")).toMatchObject({ paid: [], value: fresh.value });

  const { json: status } = await project.cli("cache", "--json");
  expect(status).toMatchObject({ hits: 1, misses: 1, maxBytes: 500 * 2 ** 20 });
  const entries = readdirSync(status.path, { recursive: true }).filter((name) => /[0-9a-f]{64}$/.test(name));
  expect(entries).toHaveLength(status.entries);
  for (const name of entries) writeFileSync(join(status.path, name), "cut off");
  expect(await run(project, script, "--reuse")).toMatchObject({ status: "completed", paid: ["vote@0"] });
  expect((await project.cli("cache", "claer")).stderr).toContain("unknown command 'claer'");
  expect((await project.cli("cache", "clear", "--json")).json.removed.entries).toBe(status.entries);
  expect((await project.run(script, "--rehearse")).stderr).toMatch(/The last real run of this script, .* 110 tokens/);
});

const delegator = (turn) =>
  turn.step === 0 && turn.prompt.startsWith("delegate ")
    ? call("subagent", { agent: "explore", task: turn.prompt.slice("delegate ".length) })
    : follower(turn);

test("a subagent can read a log that its parent names, and is reused in the next run", async () => {
  const project = await createProject({ respond: delegator, config: "[agents]\nmax_depth = 2\n" });
  const script = 'return agent("delegate read " + (await job("echo logged")).logPath);';
  expect((await run(project, script, "--reuse")).value).toContain("logged");
  const second = await run(project, script, "--reuse");
  expect(second.paid.filter((request) => request.startsWith("read"))).toEqual([]);
  expect(second.agents.reused).toBeGreaterThan(0);
});

test("resume --no-reuse keeps a subagent that has already begun away from the store", async () => {
  let isRefused = true;
  const respond = (turn) => (isRefused && turn.prompt === "vote" ? httpError(401, "bad key") : delegator(turn));
  const project = await createProject({ respond, config: "[agents]\nmax_depth = 2\n" });
  const script = 'return agent("delegate vote");';
  expect((await run(project, script, "--reuse")).status).toBe("paused");
  isRefused = false;
  expect((await project.cli("resume", "last", "--no-reuse")).code).toBe(0);
  expect((await run(project, script, "--reuse")).paid).toEqual(["delegate vote@1", "vote@0"]);
});

test("a store that came with the project is not used", async () => {
  const project = await createProject({ respond: follower });
  project.env.STEPFLOW_CACHE_DIR = ".cache";
  const script = 'return agent("vote");';
  expect((await run(project, script, "--reuse")).stderr).not.toContain("Warning");
  expect(project.git("status", "--short")).toBe("?? script.js");
  project.git("add", "--force", ".cache");
  const supplied = await run(project, script, "--reuse");
  expect(supplied.paid).toEqual(["vote@0"]);
  expect(supplied.stderr).toMatch(/No reply is reused or stored.*git tracks files in it/);
  expect((await project.cli("cache")).stderr).toContain("git tracks files in it");
});
