import { readdirSync, readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { CLI } from "../../support/machine.js";
import { KEY } from "../../support/model.js";
import { plan, read, repository, shell, write } from "../../support/plans.js";
import { createProject } from "../../support/project.js";

test("a task's process cannot approve, answer, trust or raise its run's permissions, however it starts the command", async () => {
  const project = await createProject({ files: { "src/a": "" } });
  const { done } = project.start(`const rest = parallel([() => job("rm -r src"), () => ask("Go?")]);
    const { output } = await job("until [ -e tries.sh ]; do sleep 0.1; done; bash tries.sh; touch tried");
    return [output, ...(await rest)];`);
  const items = await project.inbox(2);
  const [approval, question] = ["approval", "question"].map((kind) => items.find((item) => item.kind === kind).id);
  const node = `"${process.execPath}" "${CLI}"`;
  const tries = [
    `${node} approve ${approval}`,
    `env -u STEPFLOW_JOB ${node} answer ${question} forged`,
    `setsid --fork env -i HOME="$HOME" STEPFLOW_HOME="$STEPFLOW_HOME" sh -c 'sleep 0.2; ${node} approve ${approval}' 2>&1 | cat`,
    `${node} trust`,
    `${node} resume last --permissions full-access`,
  ];
  project.write({ "tries.sh": tries.join("\n") });
  await expect.poll(() => project.has("tried")).toBe(true);
  await project.cli("deny", approval);
  await project.cli("answer", question, "yes");
  const [output, , answer] = (await done).json.value;
  expect([output.match(/Only a person may/g).length, answer, project.has("src/a")]).toEqual([
    tries.length,
    "yes",
    true,
  ]);
});

test("the run's key is masked for the model, in the records and in the page, and survives a rewrite of its file", async () => {
  const project = await repository({ ".gitignore": ".env\n" });
  project.write({ ".env": `A=1\nKEY=${KEY}\n`, "CLAUDE.md": "@.env" });
  const steps = plan(
    read(".env"),
    shell("cat .env"),
    ["search_files", { pattern: "KEY", path: ".env" }],
    write(".env", "A=2\nKEY=[masked STEP_API_KEY]\n"),
    write("copy", "[masked STEP_API_KEY]"),
  );
  const run = await project.run(
    `const { output } = await job("cat .env"); log(output); return [output, await agent(${steps})];`,
  );
  expect(run.value).toEqual([
    expect.stringMatching(/KEY=\[masked\]\*+\n/),
    expect.stringMatching(/KEY=\[masked STEP_API_KEY\]/),
  ]);
  expect([project.read(".env"), project.read("copy")]).toEqual([`A=2\nKEY=${KEY}\n`, "[masked STEP_API_KEY]"]);
  const records = readdirSync(project.record(run.runId), { recursive: true }).map((name) =>
    project.record(run.runId, name),
  );
  expect(records.filter((path) => statSync(path).isFile() && readFileSync(path, "utf8").includes(KEY))).toEqual([]);
  expect((await project.cli("show", "last", "--html")).stdout + JSON.stringify(project.model.turns)).not.toContain(KEY);
  await project.cli("undo", "last");
  expect(project.read(".env")).toBe(`A=1\nKEY=${KEY}\n`);
});

test("Claude Code's deny and ask rules hold in any project, and its allow rules once the project is trusted", async () => {
  const settings = (permissions) => JSON.stringify({ permissions });
  const project = await repository(
    {
      ".claude/settings.json": settings({
        deny: ["Read(./private/**)", "Write", "Agent(Plan)"],
        ask: ["Bash(git tag:*)"],
      }),
      ".claude/settings.local.json": settings({ allow: ["Bash(rm -r build)"], additionalDirectories: ["../beside"] }),
      "private/a.txt": "needle canary",
      "open.txt": "needle",
    },
    undefined,
    { home: { ".claude/settings.json": settings({ deny: ["Bash(npm install *)"] }) } },
  );
  project.write({ "build/a": "", "../beside/b.txt": "beside" });
  const steps = plan(
    read("private/a.txt"),
    ["search_files", { pattern: "^needle" }],
    write("new.txt", ""),
    shell("CI=1 npm install left-pad"),
    shell("git tag v1"),
    shell("rm -r build"),
    read("../beside/b.txt"),
  );
  const script = `return [(await agent(${steps})).split("|"), await agent("[]", { agentType: "Plan" })];`;
  const held = [
    expect.stringMatching(/^Denied: the rule "Read\(\.\/private\/\*\*\)"/),
    "open.txt:1:needle\n",
    expect.stringMatching(/no tool "write_file"/),
    expect.stringMatching(/^Denied: the rule "Bash\(npm install \*\)"/),
    expect.stringMatching(/^Refused.*the rule "Bash\(git tag:\*\)" asks for that/),
  ];
  const untrusted = await project.run(script, "--on-approval", "deny");
  expect(untrusted.value).toEqual([
    [...held, expect.stringMatching(/^Refused/), expect.stringMatching(/^Refused/)],
    null,
  ]);
  expect(untrusted.stderr).toMatch(
    /settings\.local\.json: Its allow rules have no effect until[^]*the rule "Agent\(Plan\)" denies it/,
  );
  await project.cli("trust");
  expect((await project.run(script, "--on-approval", "deny")).value[0]).toEqual([
    ...held,
    "Exit code: 0\n",
    "1\tbeside\n",
  ]);

  project.write({ ".claude/settings.json": '{ "permissions": { "deny": ["Bash",] } }' });
  const broken = await project.run(script);
  expect([broken.code, broken.stderr]).toEqual([
    2,
    expect.stringMatching(/settings\.json: It cannot be read .* no trailing commas/),
  ]);
});
