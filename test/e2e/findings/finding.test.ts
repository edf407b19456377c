import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { follower, plan, repository, shell, write } from "../../support/plans.js";
import { readSarif } from "../../support/sarif.js";

const SUM = "// Adds.\nexports.sum = (a, b) =>\n  a - b;\n";
const files = { "src/sum.js": SUM, "crlf.js": "\uFEFFone\r\n\ttwo\r\n  three\r\none\r\n", ".gitignore": "ignored\n" };
const place = { path: "src/sum.js", quote: "a - b" };
const REPRO = { "repro.js": 'require("assert").equal(require("./src/sum.js").sum(1, 2), 3, "wrong sum");' };
const fails = { files: REPRO, command: "node repro.js", expect: "fail", output: "wrong sum" };
const PATCH = "--- a/src/sum.js\n+++ b/src/sum.js\n@@ -2,2 +2,2 @@\n exports.sum = (a, b) =>\n-  a - b;\n+  a + b;";
const script = (claims) =>
  `return parallel(${JSON.stringify(claims)}.map((claim, at) => finding({ title: "claim " + at, ...claim })));`;

test("code decides each finding's status, and leaves no trace in the project", async () => {
  const cases = [
    [
      { ...place, line: 40, proof: [fails, { ...fails, patch: PATCH, expect: "pass", output: null }] },
      "proved",
      /as claimed/,
    ],
    [{ path: "src/none.js", proof: fails }, "refuted", /no file src\/none.js/],
    [{ path: "src" }, "refuted", /no file src/],
    [{ path: "../outside" }, "refuted", /not in the project/],
    [{ ...place, quote: "a * b" }, "refuted", /quote is not in/],
    [{ path: "./crlf.js", quote: "two\nthree", line: 1 }, "unproved", /no proof/],
    [{ path: "crlf.js", quote: "one", line: 3 }, "unproved", /no proof/],
    [
      { ...place, proof: { ...fails, edits: [{ path: place.path, search: "a - b", replace: "a + b" }] } },
      "refuted",
      /passes, but/,
    ],
    [{ ...place, proof: { ...fails, files: { "repro.js": 'assert(, "wrong sum");' } } }, "unproved", /SyntaxError/],
    [
      { ...place, proof: { ...fails, files: { "repro.js": 'JSON.parse("{", "wrong sum");' } } },
      "unproved",
      /without printing/,
    ],
    [{ ...place, proof: { command: "no-such-program", expect: "fail" } }, "unproved", /command not found/],
    [{ ...place, proof: { ...fails, patch: PATCH.replace("a - b", "a / b") } }, "unproved", /patch does not apply/],
    [{ ...place, proof: { ...fails, files: { "src/sum.js": "" } } }, "unproved", /exists already/],
    [{ ...place, proof: { ...fails, files: { "../escaped.js": "" } } }, "unproved", /not one of the project's own/],
    [{ ...place, proof: { command: "sleep 60", expect: "fail", timeoutMs: 300 } }, "unproved", /timed out/],
    [{ ...place, proof: { command: "git push --force", expect: "fail" } }, "unproved", /needs approval/],
    [
      { ...place, proof: { command: "test -f new.txt && ! test -f ignored && rm src/sum.js", expect: "pass" } },
      "proved",
      /as claimed/,
    ],
    [{ path: "new.txt", revision: "HEAD" }, "refuted", /no file new.txt in HEAD/],
  ];
  const project = await repository(files);
  project.write({ "new.txt": "", ignored: "" });
  const run = await project.run(script(cases.map(([claim]) => claim)), "--unattended");
  expect(run).toMatchObject({ code: 0, status: "completed", changes: [], branches: [], refusals: [{ action: "job" }] });
  expect(run.findings.map(({ title, status, reason }) => [title, status, reason])).toEqual(
    cases.map(([, status, reason], at) => [`claim ${at}`, status, expect.stringMatching(reason)]),
  );
  expect(run.findings).toMatchObject(run.value);
  expect([0, 5, 6].map((at) => run.findings[at])).toMatchObject([
    { line: 3, evidence: [{ exitCode: 1, output: expect.stringContaining("wrong sum") }, { exitCode: 0 }] },
    { path: "crlf.js", line: 2, endLine: 3 },
    { line: 4 },
  ]);
  expect(run.stderr).toMatch(
    /18 findings: 2 proved, 10 unproved, 6 refuted.*\[medium, proved\] claim 0 \(src\/sum.js:3\)/s,
  );
  expect(project.git("status", "--short")).toBe("?? new.txt\n?? script.js");
  expect([project.git("worktree", "list").split("\n").length, project.git("branch", "--list", "stepflow/*")]).toEqual([
    1,
    "",
  ]);
  expect((await project.cli("show", "last", "--html")).stdout).toMatch(/"title":"claim 0".*a \+ b;/);
});

test("a file that cannot be read leaves its finding unproved, and fails the gate", async () => {
  const project = await repository(files, follower, { ownHost: {} });
  project.write({ "secret.js": "x" });
  chmodSync(join(project.dir, "secret.js"), 0);
  // Root reads any file, unless the run's own host starts without that capability.
  const under = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : [];
  project.write({ "script.js": script([{ path: "secret.js", quote: "x" }, { path: "x".repeat(300) }]) });
  const { code, json } = await project.spawn(["run", "script.js", "--json", "--fail-on", "low"], { under }).done;
  expect([code, json.findings.map(({ status }) => status)]).toEqual([5, ["unproved", "refuted"]]);
});

test("a proof is run again by one command, and a resume notices that the code has changed", async () => {
  const project = await repository(files);
  const first = await project.run(script([{ ...place, proof: fails }]), "--sarif", "out/first.sarif");
  const [{ id }] = first.findings;
  expect(first.stderr).toContain(`stepflow prove ${first.runId} ${id}`);
  expect(await project.cli("prove", first.runId, id)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("| AssertionError"),
  });
  expect((await project.cli("prove", first.runId, "zzz")).stderr).toContain(
    `no finding "zzz". These have a proof: ${id}`,
  );

  const jobs = () => readdirSync(project.record(first.runId, "jobs"));
  expect((await project.turn("resume", first.runId)).findings).toEqual(first.findings);
  expect(jobs()).toHaveLength(1);
  project.write({ "src/sum.js": SUM.replace("a - b", "-b + a") });
  expect(await project.turn("prove", "out/first.sarif")).toMatchObject({ code: 0, findings: [{ status: "proved" }] });
  project.write({ "src/sum.js": `\n${SUM.replace("a - b", "a - b + 2 * b")}` });
  expect(await project.turn("prove", "out/first.sarif")).toMatchObject({ code: 1, findings: [{ status: "refuted" }] });
  expect((await project.turn("resume", first.runId)).findings).toMatchObject([{ status: "refuted", line: 4 }]);
  expect(readSarif(project.read("out/first.sarif")).results).toEqual([]);
});

test("a proof goes on through a crash, and is launched once", async () => {
  const project = await repository(files, follower, { ownHost: {} });
  const command = "echo x >> ~/launches; until [ -e ~/go ]; do sleep 0.1; done; node repro.js";
  project.write({ "script.js": script([{ ...place, proof: { ...fails, command } }]) });
  await project.cli("run", "script.js", "--detach");
  await expect.poll(() => readdirSync(project.home)).toContain("launches");
  await project.crash();
  project.writeHome({ go: "" });
  expect(await project.again()).toMatchObject({ code: 0, launched: [], findings: [{ status: "proved" }] });
});

test("the gate counts what is not refuted, and with a baseline only what is new", async () => {
  const project = await repository({ ...files, "a b#.js": "first\nsecond\nthird\n" });
  const at = (quote, severity, title = quote) => ({ path: "a b#.js", quote, severity, title, rule: "r" });
  const old = [
    at("first", "high", "a {0} [link](x)"),
    at("second", "low"),
    at("third", "low"),
    at("absent", "critical"),
  ];
  const before = await project.run(script(old), "--fail-on", "high", "--sarif", "old.sarif");
  expect(before).toMatchObject({
    code: 5,
    status: "completed",
    gate: { passed: false, blocking: [before.findings[0].id] },
  });
  expect((await project.resume("--fail-on", "critical")).code).toBe(0);
  const { results, tool } = readSarif(project.read("old.sarif"));
  expect(tool.driver.rules).toMatchObject([{ id: "r" }]);
  expect(results).toMatchObject([
    {
      level: "error",
      message: { text: expect.stringContaining(String.raw`a {{0}} \[link\](x)`) },
      locations: [{ physicalLocation: { artifactLocation: { uri: "a%20b%23.js" }, region: { startLine: 1 } } }],
    },
    { level: "note" },
    { level: "note" },
  ]);

  project.write({ "a b#.js": "added\n  first\nsecond\n" });
  const known = [at("fir", "high", "reworded"), at("second", "low")];
  const same = await project.run(script(known), "--fail-on", "low", "--baseline", before.runId, "--sarif", "new.sarif");
  expect(same).toMatchObject({ code: 0, baseline: { fixed: [{ title: "third" }] }, gate: { passed: true } });
  const fingerprints = (some) => some.map(({ partialFingerprints }) => partialFingerprints);
  expect(fingerprints(readSarif(project.read("new.sarif")).results)).toEqual(fingerprints(results.slice(0, 2)));

  const worse = await project.run(
    script([known[0], at("first", "low"), at("second", "high"), at("added", "info")]),
    "--fail-on=low",
    "--baseline=old.sarif",
  );
  expect([worse.code, worse.findings.map(({ baseline }) => baseline)]).toEqual([5, ["known", "new", "new", "new"]]);
  expect(worse.gate.blocking).toHaveLength(2);

  const broken = await project.run(
    `await parallel([() => { throw 1; }]);`,
    "--fail-on",
    "low",
    "--baseline",
    "old.sarif",
  );
  expect(broken).toMatchObject({ code: 3, gate: { passed: false }, baseline: { fixed: [] } });
});

test("an unattended run waits for nobody, and reports what it was refused", async () => {
  const project = await repository(files);
  const source = `await agent(${plan(shell("git push --force"), shell('node -e \'fs.writeFileSync("x", "")\''), write("src/a", ""))}, { label: "pusher", writable: ["docs"], colour: 1 });
    return ask("Go?", { default: "no" });`;
  const run = await project.run(source, "--unattended");
  const refusals = [
    { label: "pusher", action: "run_command", reason: expect.stringContaining("needs approval") },
    { action: "run_command", reason: expect.stringContaining("discarded its changes to x") },
    { action: "write_file" },
  ];
  expect(run).toMatchObject({ code: 0, value: "no", refusals, warnings: matching(/no option "colour"/) });
  expect(run.stderr).toMatch(/completed\..*3 actions refused.*3 actions refused:\n.*pusher.*1 warning above/s);
  expect((await project.cli("show", "last")).stdout).toMatch(/3 actions refused:.*1 warning:\n.*colour/s);
  project.write({ "script.js": source.replace(', { default: "no" }', "") });
  expect(await project.resume("--script", "script.js")).toMatchObject({
    code: 3,
    refusals,
    failures: [{ error: expect.stringContaining("unattended") }],
  });
});

test("--timeout pauses a run that no terminal follows, and holds only once", async () => {
  const project = await repository(files);
  project.write({ "script.js": `return ask("Go?");` });
  await project.cli(
    "run",
    "script.js",
    "--detach",
    "--timeout",
    "1s",
    "--fail-on",
    "low",
    "--sarif",
    join(project.home, "a.sarif"),
  );
  const paused = await project.turn("attach", "last");
  expect(paused).toMatchObject({
    code: 4,
    gate: { passed: false },
    paused: { reason: expect.stringContaining("--timeout of 1 s") },
  });
  const resumed = project.resume();
  await project.cli("answer", (await project.inbox())[0].id, "yes");
  expect(await resumed).toMatchObject({ code: 0, value: "yes", gate: { passed: true } });
});
