import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mainAgent } from "../../support/conversation.js";
import { ROOT, writeFiles } from "../../support/machine.js";
import { call, echo, httpError } from "../../support/model.js";
import { createProject, scratchFolder } from "../../support/project.js";

/** One call of the stand-in at the prices below. */
const CALL_USD = 0.4;
const spent = (calls, costUsd = expect.closeTo(calls * CALL_USD, 9)) => ({ inputTokens: calls * 100, costUsd });

test("usage counts each paid call once, and runs and show --result agree with what run printed", async () => {
  let isRefusing = true;
  const respond = (turn) => {
    if (turn.prompt === "flaky" && isRefusing) return httpError(400, "no can do");
    return echo(turn);
  };
  const inner = call("workflow", { script: `export const meta = { name: "inner" }; return agent("inner");` });
  let isCut = false;
  const project = await createProject({
    config: `[prices."step/stand-in"]\ninput = 3000\noutput = 10000\n`,
    files: {
      "twice.js": `export const meta = { reuse: true }; await agent("a"); await agent("flaky"); return "one\\n\\ttwo \\n\\n";`,
    },
    respond: mainAgent({ Go: [inner, "Done."] }, respond),
    // The first reply is paid for, but has a finish reason that makes it useless.
    rewrite: (body) => {
      const sent = isCut ? body : body.replace('"finish_reason":"stop"', '"finish_reason":"error"');
      isCut = true;
      return sent;
    },
  });
  expect((await project.cli("run", "twice.js")).code).toBe(3);
  expect(await project.cli("show", "last", "--result")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("is partial"),
  });
  isRefusing = false;
  const resumed = await project.cli("resume", "last");
  expect(await project.cli("show", "last", "--result")).toMatchObject({ code: 0, stdout: resumed.stdout, stderr: "" });
  expect(resumed.stdout).toBe("one\n\ttwo \n\n");
  expect(await project.turn("run", "twice.js")).toMatchObject({ saved: { inputTokens: 200 } });
  await project.cli("run", "twice.js", "--rehearse");
  const turn = await project.turn("ultraloop", "Go");
  expect((await project.cli("show", turn.sessionId, "--result")).stdout).toBe("Done.\n");
  expect((await project.cli("usage", "--json")).json.total).toMatchObject(spent(6));

  const failed = await project.run(`await agent("b", { model: "step/unlisted" }); throw new Error("no");`);
  expect(await project.cli("show", "last", "--result")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("has no result: its status is failed"),
  });
  const usage = (await project.cli("usage", "--json")).json;
  expect(project.model.turns).toHaveLength(8);
  expect(usage).toMatchObject({
    total: { ...spent(7, null), knownCostUsd: expect.closeTo(6 * CALL_USD, 9) },
    workflows: [
      { workflow: "twice", ...spent(3) },
      { workflow: null, ...spent(2) },
      { workflow: "inner", ...spent(1) },
      { workflow: "script", ...spent(1, null) },
    ],
    models: [
      { model: "step/stand-in", ...spent(6) },
      { model: "step/unlisted", ...spent(1, null) },
    ],
  });
  expect((await project.cli("usage")).stdout).toMatch(
    /unlisted +100 +10 +unknown\n\nTotal +700 +70 +\$2\.40 \+ unknown\n$/,
  );

  const { json: runs } = await project.cli("runs", "--json");
  expect(runs).toMatchObject([
    { runId: failed.runId, usage: failed.usage, agents: failed.agents, project: project.dir },
    { runId: turn.runId, usage: spent(1) },
    { rehearsal: true, usage: spent(0) },
    { usage: spent(0), agents: { reused: 2 } },
    { usage: spent(3), agents: { total: 2, completed: 2 } },
  ]);
  const { durationMs, createdAt, endedAt } = runs[4];
  expect(durationMs).toBeGreaterThan(0);
  expect(durationMs).toBeLessThan(Date.parse(endedAt) - Date.parse(createdAt));
  expect((await project.cli("runs", "--script", "./script.js")).stdout).toMatch(
    /^RUN +STATUS +STARTED +DURATION +AGENTS +COST +NAME\nscript-\w+ +failed .* s +1 +unknown +script\n$/,
  );

  // The session still knows what its run has cost.
  rmSync(project.record(turn.runId), { recursive: true });
  expect((await project.cli("usage", "--json")).json.total).toMatchObject(spent(7, null));
});

test("old, copied and damaged records are filtered and summed across projects", async () => {
  const project = await createProject();
  project.env.STEPFLOW_HOME = scratchFolder();
  const [other, empty] = [scratchFolder(), scratchFolder()];
  for (const root of [project.dir, other])
    cpSync(join(ROOT, "test/fixtures/format-1"), join(root, ".stepcode/workflows"), { recursive: true });
  const rewrite = (path, edit) => writeFileSync(path, edit(readFileSync(path, "utf8")));
  const dated = (runId, iso) =>
    rewrite(project.record(runId, "stepflow.json"), (text) =>
      text.replace(/"createdAt":"[^"]+"/, `"createdAt":"${iso}"`),
    );
  dated("finished-78e9ecfb", "2020-01-01T00:00:00Z");
  dated("interrupted-d2aec623", new Date().toISOString());
  const names = async (...flags) => (await project.cli("runs", "--json", ...flags)).json.map(({ name }) => name);
  expect(await names("--since", "7d")).toEqual(["interrupted"]);
  expect(await names("--older-than", "30d", "--status", "failed,partial", "--status", "paused")).toEqual(["finished"]);
  expect(await names("--script", "finished", "--status", "interrupted")).toEqual([]);
  expect(await project.cli("runs", "--status", "done")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Give any of: completed"),
  });

  const usageIn = async (TZ, ...flags) =>
    (await project.spawn(["usage", "--json", ...flags], { env: { TZ } }).done).json;
  const { total, days } = await usageIn("Pacific/Honolulu");
  expect(total).toEqual({ inputTokens: 900, outputTokens: 90, costUsd: null, knownCostUsd: 0 });
  expect([days, (await usageIn("UTC")).days]).toMatchObject([[{ day: "2026-12-25" }], [{ day: "2026-12-26" }]]);
  // Of one agent's two calls, the first moves to 2100 and the second to 1970.
  rewrite(project.record("interrupted-d2aec623", "transcripts/baef4f9480be91a9.jsonl"), (text) =>
    text.replace(/"at":\d+/g, '"at":1').replace(/("kind":"reply".*"at":)1/, `$1${Date.UTC(2100, 0)}`),
  );
  const recent = (await usageIn("UTC", "--since", "7d")).days;
  expect(recent.filter(({ day }) => day !== "2026-12-26")).toMatchObject([{ day: "2100-01-01", inputTokens: 100 }]);
  cpSync(join(ROOT, "test/fixtures/format-1"), join(project.dir, ".stepcode/workflows"), { recursive: true });

  for (const cwd of [other, empty]) await project.spawn(["runs", "--all"], { cwd }).done;
  expect(readdirSync(join(project.env.STEPFLOW_HOME, "projects"))).toHaveLength(1);
  expect((await usageIn("UTC", "--all")).total).toEqual(total);

  writeFiles(project.env.STEPFLOW_HOME, { "projects/torn.json": "{" });
  project.write({ ".stepcode/workflows/runs/null/stepflow.json": "null" });
  rewrite(project.record("finished-78e9ecfb", "events.jsonl"), (text) => `torn\n${text}`);
  const all = await project.cli("runs", "--all", "--json", "--script", "finished");
  expect(all).toMatchObject({
    code: 0,
    json: [
      { project: project.dir, status: "partial", usage: null },
      { project: other, durationMs: 2659, agents: { total: 2, failed: 1 } },
    ],
  });
  expect(all.stderr).toMatch(/torn\.json is damaged.*\n.*null cannot be read.*\n.*events\.jsonl is damaged/);
});
