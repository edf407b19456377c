import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { plan, read, repository, shell } from "../../support/plans.js";
import { wordsFor } from "../../support/programs.js";
import { createProject, scratchFolder } from "../../support/project.js";
import { HAS_TERMINALS, openChat } from "../../support/terminal.js";

const skill = (description, body, more = "") => `---\ndescription: ${description}\n${more}---\n${body}\n`;
const ROOT = ["$", "{CLAUDE_PLUGIN_ROOT}"].join("");
const [PROGRAM, ...ARGS] = wordsFor("mcp-server");

const PLUGIN = {
  ".claude-plugin/plugin.json": JSON.stringify({ name: "kit", lspServers: {} }),
  "skills/lint/SKILL.md": skill("Lints", `LINT-TEXT in ${ROOT}`),
  "commands/ship.md": "Ship $ARGUMENTS",
  "agents/checker.md": `---\ndescription: Checks\nskills: lint\n---\nUse ${ROOT}/data.txt`,
  "data.txt": "plugin data",
  "hooks/hooks.json": JSON.stringify({
    hooks: {
      PreToolUse: [{ matcher: "Bash", hooks: [{ type: "command", command: "bash", args: [`${ROOT}/block.sh`] }] }],
    },
  }),
  "block.sh": "echo blocked by kit >&2; exit 2",
  ".mcp.json": JSON.stringify({ tickets: { command: PROGRAM, args: ARGS } }),
  "workflows/main.js": `export const meta = { name: "sweep", description: "Sweeps" };
    return agent(${plan(read(`${ROOT}/data.txt`), shell("true"), ["mcp__plugin_kit_tickets__add_up", { a: 1, b: 2 }])}, { agentType: "kit:checker" });`,
};

test("a plugin's workflow runs with its role, skill, hook and MCP server, and `check` lists them", async () => {
  const plugin = scratchFolder(PLUGIN);
  const project = await repository({
    ".mcp.json": JSON.stringify({ mcpServers: { own: { command: PROGRAM, args: ARGS } } }),
  });
  const run = await project.turn("run", "kit:sweep", "--plugin-dir", plugin);
  expect(run.value.split("|")).toEqual(["1\tplugin data\n", expect.stringMatching(/blocked by kit/), "3"]);
  const [{ system, tools }] = project.model.turns;
  expect(system).toContain(`Use ${plugin}/data.txt`);
  expect(system).toContain(`LINT-TEXT in ${plugin}`);
  expect([tools.includes("mcp__own__add_up"), run.stderr]).toEqual([
    false,
    expect.stringMatching(/\.mcp\.json: Its MCP servers have no effect until/),
  ]);

  await project.cli("trust");
  expect((await project.run(`return agent(${plan(["mcp__own__add_up", { a: 2, b: 2 }])});`)).value).toBe("4");
  const checked = await project.cli("check", "--plugin-dir", plugin);
  expect([checked.code, checked.stdout, checked.stderr]).toEqual([
    0,
    expect.stringMatching(
      /\.mcp\.json: found: the MCP server own\n.*found: the plugin kit, with 1 workflow, 1 role, 1 skill, 1 command, 1 hook, 1 MCP server\n.*note: Not honoured: lspServers/,
    ),
    expect.stringMatching(/Checked 1 script, 1 role, 1 skill, 1 command and 1 plugin: 0 errors, 0 warnings/),
  ]);
  expect((await project.cli("skills", "--json", "--plugin-dir", plugin)).json).toEqual([
    { name: "kit:lint", description: "Lints", source: "plugin", path: join(plugin, "skills/lint/SKILL.md") },
  ]);
});

test("plugins come from `plugin add` with a URL or a marketplace, and from what Claude Code has enabled", async () => {
  const one = (name) => ({ [`${name}/skills/a/SKILL.md`]: skill("A", "a") });
  const entries = ["first", "second"].map((name) => ({ name, source: `./${name}` }));
  const market = scratchFolder({
    ...one("first"),
    ...one("second"),
    ".claude-plugin/marketplace.json": JSON.stringify({ plugins: entries }),
  });
  const [remote, cache] = [scratchFolder(PLUGIN), scratchFolder({ ...one("on"), ...one("off") })];
  const installed = Object.fromEntries(
    ["on", "off"].map((name) => [`${name}@shop`, [{ scope: "user", installPath: join(cache, name) }]]),
  );
  const project = await createProject({
    ownHost: {},
    files: { ".claude/settings.json": JSON.stringify({ enabledPlugins: { "off@shop": false, "absent@shop": true } }) },
    home: {
      ".claude/settings.json": JSON.stringify({ enabledPlugins: { "on@shop": true, "off@shop": true } }),
      ".claude/plugins/installed_plugins.json": JSON.stringify({ version: 2, plugins: installed }),
    },
  });
  execFileSync("bash", ["-c", "git init -q; git add .; git -c user.name=a -c user.email=a@example.test commit -qm A"], {
    cwd: remote,
    env: project.env,
  });
  expect((await project.cli("plugin", "add", `file://${remote}`)).stderr).toMatch(/^Added kit: 1 workflow, 1 role/);
  await project.cli("plugin", "add", market);
  await project.cli("plugin", "remove", "first");
  const listed = await project.cli("plugin", "list", "--json");
  expect(listed.json.map(({ name, source }) => [name, source])).toEqual([
    ["kit", `file://${remote}`],
    ["second", market],
    ["on", "Claude Code"],
  ]);
  expect(listed.stderr).toContain("The plugin absent@shop is enabled, but not installed");
  expect((await project.cli("workflows", "--json")).json.scripts.at(-1)).toMatchObject({
    name: "kit:sweep",
    source: "plugin",
    dialect: "claude",
  });

  await project.cli("plugin", "remove", "kit");
  expect([readdirSync(join(project.engineHome, "plugins")), readdirSync(market)]).toEqual([
    [],
    [".claude-plugin", "first", "second"],
  ]);
  expect((await project.cli("plugin", "remove", "on")).stderr).toContain("Claude Code has installed on");
  expect(await project.cli("plugin", "add", scratchFolder({ "README.md": "" }))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/holds no plugin/),
  });
});

test("an agent finds one skill among hundreds, loads it and reads its files, and is given each instruction when it applies", async () => {
  const many = Array.from({ length: 600 }, (_, at) => [
    `.agents/skills/s${at}/SKILL.md`,
    skill(`Does chore ${at}. ${"More. ".repeat(50)}`, "BODY"),
  ]);
  const project = await repository(
    {
      "AGENTS.md": "AGENTS-TEXT",
      "CLAUDE.md": "@AGENTS.md\nCLAUDE-TEXT, and see @docs/style.md. Not `@docs/other.md`.\n<!-- COMMENT -->\n",
      "docs/style.md": "IMPORTED-TEXT",
      "docs/other.md": "OTHER-TEXT",
      ".claude/rules/all.md": "RULE-TEXT",
      ".claude/rules/api.md": '---\npaths:\n  - "api/**/*.{ts,js}"\n---\nSCOPED-TEXT',
      "api/CLAUDE.md": "NESTED-TEXT",
      "api/a.ts": "a",
      ".claude/skills/deploy/SKILL.md": skill("Deploys", "DEPLOY-TEXT", "disable-model-invocation: true\n"),
    },
    undefined,
    {
      home: {
        ...Object.fromEntries(many),
        ".claude/CLAUDE.md": "USER-TEXT",
        ".agents/skills/zoo/SKILL.md": skill("Feeds the zebras", "Feed $0 on $1. See menu.md."),
        ".agents/skills/zoo/menu.md": "hay",
      },
    },
  );
  const folder = join(project.home, ".agents/skills/zoo");
  const steps = plan(
    ["skill", { query: "zebras" }],
    ["skill", { skill: "zoo", args: '"the herd" Monday' }],
    read(join(folder, "menu.md")),
    ["skill", { skill: "deploy" }],
    read("api/a.ts"),
    read("api/a.ts"),
  );
  expect((await project.run(`return agent(${steps});`, "--on-approval", "deny")).value.split("|")).toEqual([
    "- zoo: Feeds the zebras",
    `# The skill zoo\n\nIts paths are relative to its folder, ${folder}, which also holds menu.md.\n\nFeed the herd on Monday. See menu.md.`,
    "1\thay\n",
    expect.stringMatching(/^Error: There is no skill "deploy" that you may load/),
    expect.stringMatching(/^1\ta\n[^]*SCOPED-TEXT[^]*NESTED-TEXT$/),
    "1\ta\n",
  ]);
  const [{ system }] = project.model.turns;
  expect(system.match(/[A-Z]+-TEXT|COMMENT|BODY/g)).toEqual([
    "USER-TEXT",
    "AGENTS-TEXT",
    "CLAUDE-TEXT",
    "IMPORTED-TEXT",
    "RULE-TEXT",
  ]);
  expect(system).toMatch(/- s0: Does chore 0[^]*Also: .*, and \d+ more\./);
  expect(system.length).toBeLessThan(10_000);
});

test.runIf(HAS_TERMINALS)("/name runs a skill in the chat", async () => {
  const project = await createProject({
    files: {
      ".claude/skills/deploy/SKILL.md": skill("Deploys", "Deploy to $ARGUMENTS.", "disable-model-invocation: true\n"),
    },
    respond: ({ message }) => `Got: ${message.split("\n").at(-1)}`,
  });
  const chat = await openChat(project, []);
  chat.enter("/skills");
  await chat.shows(/\/deploy +Deploys/);
  chat.enter("/deploy staging");
  await chat.shows(/Got: Deploy to staging\./);
});
