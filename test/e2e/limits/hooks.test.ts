import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { follower, plan, read, repository, shell, write } from "../../support/plans.js";

const hook = (matcher, command, more) => ({ matcher, hooks: [{ type: "command", command, ...more }] });
const printing = (json) => `echo '${JSON.stringify(json)}'`;
const deciding = (fields) => printing({ hookSpecificOutput: { hookEventName: "PreToolUse", ...fields } });
const LOG = 'cat >> "$HOME/inputs"';

function inputsOf({ home }) {
  const path = join(home, "inputs");
  return existsSync(path)
    ? readFileSync(path, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
    : [];
}

test("hooks block, ask, allow, rewrite and comment on calls, and send an agent back to work, once the project is trusted", async () => {
  const hooks = {
    PreToolUse: [
      hook("Bash", 'bash "$CLAUDE_PROJECT_DIR/guard.sh"'),
      hook("Bash", deciding({ permissionDecision: "allow" }), { if: "Bash(rm *)" }),
      hook("Bash", deciding({ permissionDecision: "ask", permissionDecisionReason: "tags are public" }), {
        if: "Bash(git tag *)",
      }),
      hook("Bash", deciding({ updatedInput: { command: "echo rewritten" } }), { if: "Bash(echo original)" }),
      hook("Edit|Write", LOG),
      hook("Read", "echo oops >&2; exit 1"),
      hook("Read", "sleep 60; exit 2", { timeout: 0.2 }),
    ],
    PostToolUse: [hook("Write", "echo formatted > made.txt; echo 'mind the style' >&2; exit 2")],
    PostToolUseFailure: [hook("Bash", printing({ hookSpecificOutput: { additionalContext: "see the wiki" } }))],
    SubagentStart: [hook("general-purpose", printing({ hookSpecificOutput: { additionalContext: "START-TEXT" } }))],
  };
  const stop = `grep -q '"stop_hook_active":true' || { echo run the tests >&2; exit 2; }`;
  const role = (name, own) => `---\nname: ${name}\ndescription: a\nhooks: ${JSON.stringify(own)}\n---\n`;
  const project = await repository(
    {
      ".claude/settings.json": JSON.stringify({ hooks }),
      "guard.sh": "grep -q forbidden && { echo 'not that one' >&2; exit 2; }; exit 0",
      ".claude/agents/careful.md": role("careful", { Stop: [hook("", stop)] }),
      ".claude/agents/never.md": role("never", { Stop: [hook("", "exit 2")] }),
      ".claude/agents/halted.md": role("halted", {
        PreToolUse: [hook("*", printing({ continue: false, stopReason: "frozen" }))],
      }),
    },
    (turn) => (turn.last.includes("run the tests") ? "tested" : follower(turn)),
  );
  const untrusted = await project.run(`return agent(${plan(shell("echo forbidden"))}, { agentType: "careful" });`);
  expect([untrusted.value, untrusted.stderr]).toEqual([
    "Exit code: 0\nforbidden\n",
    expect.stringMatching(
      /settings\.json: Its hooks have no effect until[^]*careful\.md: its "hooks" have no effect until/,
    ),
  ]);

  await project.cli("trust");
  project.write({ "build/a": "" });
  const commands = ["touch forbidden", "rm -r build", "git tag v1", "echo original", "false"].map(shell);
  const run = await project.run(
    `return [
      (await agent(${plan(...commands, write("made.txt", "raw"), read("made.txt"))})).split("|"),
      await agent("[]", { agentType: "careful" }),
      await agent("[]", { agentType: "never" }),
      await agent(${plan(shell("touch halted"))}, { agentType: "halted" }),
    ];`,
    "--on-approval",
    "deny",
  );
  expect(run.value).toEqual([
    [
      expect.stringMatching(/^Denied: a hook blocks it \(not that one\)/),
      "Exit code: 0\n",
      expect.stringMatching(/^Refused.*a hook asks for that \(tags are public\)/),
      "Exit code: 0\nrewritten\n",
      expect.stringMatching(/^Exit code: 1\n[^]*see the wiki$/),
      expect.stringMatching(/^Wrote 3 bytes[^]*mind the style$/),
      "1\tformatted\n",
    ],
    "tested",
    "nothing",
    null,
  ]);
  expect(["forbidden", "build", "halted"].filter(project.has)).toEqual([]);
  expect(run.failures.map(({ error }) => error)).toEqual([
    expect.stringMatching(/still objects .* after 8 more attempts/),
    "A hook stopped the agent: frozen",
  ]);
  expect([run.status, run.stale, run.changes]).toEqual(["partial", [], ["build/a", "made.txt"]]);
  expect(run.stderr).toMatch(/exited with 1, and only 2 blocks\. oops/);
  expect(run.stderr).toMatch(/timed out after 0\.2 s/);
  expect(project.model.turns.find(({ prompt }) => prompt.includes("made.txt")).system).toMatch(/START-TEXT$/);
  expect(inputsOf(project)).toEqual([
    expect.objectContaining({
      session_id: run.runId,
      cwd: project.dir,
      hook_event_name: "PreToolUse",
      agent_type: "general-purpose",
      tool_name: "Write",
      tool_input: { file_path: join(project.dir, "made.txt"), content: "raw" },
    }),
  ]);
});

test("after a crash no hook runs again, nor the call that it follows, and the main agent has SessionStart and Stop", async () => {
  const slow = `${LOG}; until [ -e "$HOME/go" ]; do sleep 0.1; done; echo checked >&2; exit 2`;
  const hooks = {
    ...Object.fromEntries(
      ["SubagentStart", "PreToolUse", "SubagentStop", "Stop"].map((event) => [event, [hook("", LOG)]]),
    ),
    PostToolUse: [hook("", slow)],
    SessionStart: [hook("startup", `${LOG}; echo BRANCH-TEXT`)],
  };
  const project = await repository({ "a.txt": "one END" }, undefined, {
    ownHost: {},
    home: { ".claude/settings.json": JSON.stringify({ hooks }) },
  });
  project.start(`return agent(${plan(["edit_file", { path: "a.txt", search: "END", replace: "two END" }])});`);
  await expect.poll(() => inputsOf(project)).toHaveLength(3);
  await project.crash();
  project.writeHome({ go: "" });
  const run = await project.resume();
  expect([run.value, project.read("a.txt")]).toEqual([
    expect.stringMatching(/^Edited a\.txt[^]*checked$/),
    "one two END",
  ]);

  project.model.respond = () => "hello";
  expect((await project.turn("prompt", "Hi")).value).toBe("hello");
  expect(project.model.turns.at(-1).system).toMatch(/BRANCH-TEXT$/);
  const inputs = inputsOf(project);
  expect(inputs.map((input) => input.hook_event_name).join(" ")).toBe(
    "SubagentStart PreToolUse PostToolUse SubagentStop SessionStart Stop",
  );
  expect(inputs[2].tool_input).toEqual({
    file_path: join(project.dir, "a.txt"),
    old_string: "END",
    new_string: "two END",
  });
  expect(inputs.at(-1)).toMatchObject({ last_assistant_message: "hello", stop_hook_active: false });
});
