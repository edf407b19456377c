import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { answer, call, calls, KEY } from "../../support/model.js";
import { createProject, isAlive } from "../../support/project.js";

const role = (name, fields = "", body = "") =>
  `---\nname: ${name}\ndescription: The ${name} role\n${fields}\n---\n${body}`;

/** Has one agent make these tool calls, and gives what the model is told of each. */
async function resultsOf(project, toolCalls, { agentType = "general", options = {}, flags = [] } = {}) {
  project.model.respond = ({ step }) => (step === 0 ? calls(...toolCalls) : "done");
  await project.run(
    `return agent("work", ${JSON.stringify({ agentType, ...options })});`,
    "--on-approval",
    "deny",
    ...flags,
  );
  return project.model.turns.at(-1).results;
}

describe("tools", () => {
  test("read, list, find and search, saying when output is cut and leaving ignored files out", async () => {
    const files = {
      ".gitignore": "built/\n",
      "built/a.js": "needle",
      "src/a.js": "one\r\nneedle two\r\nthree\r\n",
      "src/b.ts": "needle\n",
      "image.bin": "\0\0",
    };
    const results = await resultsOf(await createProject({ files }), [
      ["read_file", { path: "src/a.js", start_line: 2, end_line: 2, max_chars: null }],
      ["read_file", { path: "src/a.js", max_chars: 10 }],
      ["read_file", { path: "image.bin" }],
      ["read_file", { path: "nowhere" }],
      ["read_file", '{"path": '],
      ["list_directory", { max_entries: 2 }],
      ["find_files", { pattern: "*.js" }],
      ["search_files", { pattern: "need+le", glob: "**/*.js", context_lines: 1, path: "src" }],
      ["search_files", { pattern: "^needle", max_results: 1 }],
      ["search_files", { pattern: "(" }],
      ["read_file", { file_path: "src/a.js", offset: 2, limit: 1 }],
      ["search_files", { pattern: "THREE", path: "src", "-i": true }],
    ]);
    expect(results).toEqual(
      matching(
        "2\tneedle two\n",
        "1\tone\n[Cut at 10 characters. Read on with start_line=2.]",
        /not a UTF-8 text file/,
        /nowhere does not exist/,
        /must be a JSON object/,
        "built/\nimage.bin\n[Cut: 2 more. Raise max_entries, or use find_files.]",
        "script.js\nsrc/a.js",
        "src/a.js-1-one\nsrc/a.js:2:needle two\nsrc/a.js-3-three\n",
        /^src\/a.js:2:needle two\n\[Cut/,
        /regex parse error/,
        "2\tneedle two\n",
        "src/a.js:3:three\n",
      ),
    );
  });

  test("write and edit literally, keeping line ends and refusing a missing or ambiguous match", async () => {
    const project = await createProject({ files: { "dos.txt": "\uFEFFa\r\nb\r\na\r\n" } });
    const results = await resultsOf(project, [
      ["write_file", { file_path: "new/folder/file.txt", content: "x.x" }],
      ["edit_file", { file_path: "new/folder/file.txt", old_string: ".", new_string: "$&" }],
      ["edit_file", { path: "dos.txt", search: "a", replace: "c" }],
      ["edit_file", { path: "dos.txt", search: "z", replace: "c" }],
      ["edit_file", { path: "dos.txt", search: "a\nb", replace: "a\nB\nC" }],
      ["edit_file", { path: "dos.txt", search: "a", replace: "A", replace_all: true }],
      ["edit_file", { path: "dos.txt", search: "  B\n  C", replace: "" }],
    ]);
    expect(results).toEqual(
      matching(
        /Wrote 3 bytes/,
        /Edited/,
        /occurs 2 times/,
        /is not in dos.txt/,
        /Edited/,
        /in 2 places/,
        /nearest match is:\n2\tB\n3\tC$/,
      ),
    );
    expect([project.read("new/folder/file.txt"), project.read("dos.txt")]).toEqual([
      "x$&x",
      "\uFEFFA\r\nB\r\nC\r\nA\r\n",
    ]);
  });

  test("commands give their exit code, head and tail, get no provider key, and die whole at their timeout", async () => {
    const project = await createProject({ files: { "sub/file": "" } });
    const results = await resultsOf(project, [
      ["run_command", { command: "ls; echo oops >&2; exit 7", cwd: "sub" }],
      ["run_command", { command: "seq 1000", max_output_chars: 9 }],
      ["run_command", { command: "env" }],
      ["run_command", { command: "sleep 600 & echo $! > child.pid; wait", timeout: 2000 }],
    ]);
    expect(results).toEqual(
      matching(
        "Exit code: 7\nfile\noops\n",
        /^Exit code: 0\n1\n2\n\[The middle is cut, to leave 9 .*output.log\]\n\n1000\n$/,
        /STEP_BASE_URL/,
        /killed after 2000 ms/,
      ),
    );
    expect(results[2]).not.toContain(KEY);
    expect(isAlive(Number(project.read("child.pid")))).toBe(false);
  });
});

test("the system prompt says where an agent is, and is the same in another clone and in a worktree", async () => {
  const projects = await Promise.all([createProject({ files: { a: "" } }), createProject()]);
  projects[0].commit();
  await Promise.all([
    projects[0].run(`await agent("a", { isolation: "worktree" });`),
    projects[1].run(`await agent("b");`),
  ]);
  const [one, other] = projects.map(({ model }) => model.turns[0].system);
  expect(one).toMatch(/The platform is (Linux|macOS),.* the root of a git repository. Give paths relative to it/);
  expect(one).toBe(other);
});

describe("permissions", () => {
  const ACTIONS = [
    ["read_file", { path: "inside.txt" }],
    ["read_file", { path: "link/secret.txt" }],
    ["write_file", { path: "made.txt", content: "x" }],
    ["run_command", { command: "echo fine" }],
    ["run_command", { command: "rm -rf folder" }],
    ["write_file", { path: ".stepcode/config.toml", content: "" }],
  ];

  test.each([
    ["read-only", ["done", "Denied", "Denied", "Denied", "Denied", "Denied"]],
    ["ask", ["done", "Refused", "Refused", "Refused", "Refused", "Denied"]],
    ["approve-for-me", ["done", "Refused", "done", "done", "Refused", "Denied"]],
    ["full-access", ["done", "done", "done", "done", "done", "Denied"]],
  ])("%s", async (preset, expected) => {
    const project = await createProject({
      files: { "inside.txt": "in", "folder/file": "" },
      home: { "secret.txt": "out" },
    });
    symlinkSync(project.home, join(project.dir, "link"));
    const results = await resultsOf(project, ACTIONS, { flags: ["--permissions", preset] });
    expect(results.map((result) => /^(Denied|Refused|Error)/.exec(result)?.[0] ?? "done")).toEqual(expected);
    expect([project.has("made.txt"), project.has("folder")]).toEqual([expected[2] === "done", expected[4] !== "done"]);
  });

  test("readOnly and writable confine the file tools and visible writes, the nearer entry deciding", async () => {
    const project = await createProject({ files: { "src/a": "", "src/gen/a": "" } });
    const writes = ["src/a", "src/gen/a", "src/gen/../b", "other"].map((path) => [
      "write_file",
      { path, content: "x" },
    ]);
    const actions = [...writes, ["run_command", { command: "echo x > src/a" }], ["read_file", { path: "src/gen/a" }]];
    const options = { readOnly: ["src"], writable: ["src/gen"] };
    expect(await resultsOf(project, actions, { options, flags: ["--permissions", "full-access"] })).toEqual(
      matching(
        /^Denied: .*read-only/,
        /^Wrote/,
        /^Denied: .*read-only/,
        /^Denied: .*only in src\/gen/,
        /^Denied/,
        "1\tx\n",
      ),
    );
    expect(project.read("src/a")).toBe("");
  });

  test("a tool profile narrows a role, and never widens it", async () => {
    const project = await createProject();
    await project.run(`
      await agent("a", { toolProfile: "qa" });
      await agent("b", { toolProfile: ["Read", "write_file"], agentType: "explore" });`);
    expect(project.model.turns.map(({ tools }) => tools)).toEqual([
      ["read_file", "find_files", "search_files", "list_directory", "run_command"],
      ["read_file"],
    ]);
  });

  test("a project's own config cannot widen them until it is trusted", async () => {
    const project = await createProject({
      files: { ".stepcode/config.toml": `[permissions]\nallow = ["rm -r *"]\n`, "folder/file": "" },
    });
    const remove = [["run_command", { command: "rm -r folder" }]];
    expect(await resultsOf(project, remove)).toEqual(matching(/^Refused/));
    await project.cli("trust");
    expect(await resultsOf(project, remove)).toEqual(["Exit code: 0\n"]);
  });
});

describe("roles", () => {
  test("a role is offered only its tools, and cannot call another", async () => {
    const project = await createProject();
    const results = await resultsOf(project, [["write_file", { path: "x", content: "" }]], { agentType: "Explore" });
    expect(project.model.turns[0].tools).toEqual([
      "read_file",
      "find_files",
      "search_files",
      "list_directory",
      "run_command",
      "web_fetch",
    ]);
    expect(results).toEqual(matching(/You have no tool "write_file"/));
    expect(project.has("x")).toBe(false);
  });

  test("a custom role brings its prompt and command patterns, with the project's instructions", async () => {
    const files = {
      ".claude/agents/log.md": role("historian", "tools: Bash(git status:*)", "Mind the past."),
      "AGENTS.md": "Use tabs.",
      "CLAUDE.md": "Use spaces.",
    };
    const project = await createProject({ files });
    const commands = ["git status --short", "git status; touch x"].map((command) => ["run_command", { command }]);
    expect(await resultsOf(project, commands, { agentType: "kit:historian" })).toEqual(
      matching(/^Exit code: 0/, /^Denied: this role may run only/),
    );
    expect(project.model.turns[0].system).toMatch(/^Mind the past\..*Use tabs\..*Use spaces\.$/s);
  });

  test("`agents` lists project over user over built-in, and reports the files that it skips", async () => {
    const project = await createProject({
      files: {
        ".stepcode/agents/a.md": role("a"),
        ".claude/agents/a.md": role("a"),
        ".agents/agents/deep/b.md": role("b", "tools: []"),
        ".claude/agents/notes.md": "# Notes",
      },
      home: { ".claude/agents/b.md": role("b"), ".stepcode/agent/agents/review.md": role("review") },
    });
    const { json, stderr } = await project.cli("agents", "--json");
    expect(Object.fromEntries(json.map(({ name, source }) => [name, source]))).toEqual({
      a: "project",
      b: "project",
      review: "user",
      explore: "built-in",
      general: "built-in",
      planner: "built-in",
    });
    expect(json[0].path).toBe(join(project.dir, ".stepcode/agents/a.md"));
    expect(json[1]).toEqual({
      name: "b",
      description: "The b role",
      tools: [],
      source: "project",
      path: join(project.dir, ".agents/agents/deep/b.md"),
    });
    expect(stderr).toMatch(/notes.md: it has no front matter/);
  });

  test("at its step limit an agent reports without tools, the run is partial, and resume lets it go on", async () => {
    const lastReplies = [{ content: "so f", finishReason: "length" }, "ar"];
    const project = await createProject({
      files: { ".claude/agents/brief.md": role("brief", "maxTurns: 2") },
      respond: ({ tools, step }) =>
        tools.length === 0 ? lastReplies.shift() : step < 4 ? call("list_directory", {}) : "all of it",
    });
    expect(await project.run(`return agent("work", { agentType: "brief" });`)).toMatchObject({
      status: "partial",
      value: "so far",
    });
    expect(await project.resume()).toMatchObject({ status: "completed", value: "all of it" });
    expect(project.model.turns.map(({ step }) => step)).toEqual([0, 1, 2, 3, 4]);
  });
});

test("an answer may be JSON in a text, a list, or cut and continued; an empty one, spent attempts and a bad schema fail", async () => {
  const replies = {
    fenced: ["Here it is:\n```json\n[1, 2]\n```\nEnjoy."],
    listed: [answer({ value: [3] })],
    long: [{ content: "first ha", finishReason: "length" }, "lf"],
    mute: ["", ""],
    stubborn: ["I would rather not", "Still no"],
  };
  const project = await createProject({ respond: ({ prompt }) => replies[prompt].shift() });
  const run = await project.run(`
    const list = { schema: { type: "array", items: { type: "integer" } } };
    const calls = [["fenced", list], ["listed", list], ["long"], ["mute"],
      ["stubborn", { schema: { type: "object" }, retries: 2 }], ["unasked", { schema: { type: "thing" } }]];
    return Promise.all(calls.map((call) => agent(...call).catch((error) => error.message)));`);
  expect(run.value).toEqual([
    [1, 2],
    [3],
    "first half",
    null,
    ...matching(/No answer fitted the schema in 2 attempts/, /not a valid JSON Schema/),
  ]);
  expect(run.failures.find(({ label }) => label === "mute").error).toBe("The model ended without giving an answer.");
  const told = project.model.turns.filter(({ prompt }) => prompt === "stubborn").map(({ last }) => last);
  expect(told).toEqual(matching("stubborn", /holds no valid JSON/));
  expect(project.model.prompts()).not.toContain("unasked");
});
