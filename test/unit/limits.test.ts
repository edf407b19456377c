import { appendFileSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { combine, readVerdict } from "../../activities/hooks/verdict.js";
import { Guard } from "../../activities/permissions/guard.js";
import { withArguments } from "../../activities/skills/text.js";
import { parseRole } from "../../agents/role-file.js";
import { loadUserSetup, problemTexts } from "../../client/user-setup.js";
import { KeyMask } from "../../project/key-mask.js";
import { writeFiles } from "../support/machine.js";
import { scratchFolder } from "../support/project.js";

beforeEach(() => {
  const home = scratchFolder();
  for (const [name, value] of Object.entries({
    HOME: home,
    STEPFLOW_HOME: join(home, "engine"),
    CLAUDE_CONFIG_DIR: "",
  }))
    vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
});

function verdict(check) {
  try {
    check();
    return "passes";
  } catch (error) {
    if (error.name !== "Refusal") throw error;
    return error.needsApproval ? "asks" : "denied";
  }
}

function guardOf(permissions, limits) {
  const workspace = scratchFolder({ "d/t.txt": "", "free.txt": "" });
  const scope = { workspace, projectRoot: workspace, runFolder: join(workspace, "records"), ...limits };
  return new Guard({ preset: "approve-for-me", allow: [], deny: [], ...permissions }, scope);
}

const judge = (guard, command) => verdict(() => guard.checkCommand(command, guard.workspace));

test.each([
  "sed -i s/a/b/ d/t.txt free.txt",
  "sed -e s/a/b/ -i.bak d/t.txt",
  "perl -pi -e s/a/b/ d/t.txt",
  "find d -type f -exec sed -i s/a/b/ {} +",
  "find . -name t.txt -delete",
  "git rm -q d/t.txt",
  "git mv d/t.txt u.txt",
  "git -C d checkout -- t.txt",
  'echo a > "$PWD/d/t.txt"',
  "cd d && echo a >> t.txt",
  "cp -t d free.txt",
  "dd if=free.txt of=d/t.txt",
  "sort -o d/t.txt free.txt",
  "tar -xf a.tar -C d",
  "mkdir d/new",
  "chmod +x d/t.txt",
  "npx prettier --write d",
  "git diff --output=d/t.txt",
])("%j is denied under readOnly, writable and a role that only reads", (command) => {
  const limits = [{ readOnly: ["d"] }, { readOnly: ["d/**"] }, { writable: ["free.txt"] }, { onlyReads: true }];
  expect(limits.map((one) => judge(guardOf({}, one), command))).toEqual(limits.map(() => "denied"));
});

test.each([
  ["git checkout -- d/t.txt", "asks"],
  ["git checkout d/t.txt", "asks"],
  ["git checkout HEAD~1 -- d", "asks"],
  ["git restore d", "asks"],
  ["git rm -f d/t.txt", "asks"],
  ["git checkout -b d", "passes"],
  ["git checkout main", "passes"],
  ["git restore --staged d", "passes"],
  ["mkdir -p ~/elsewhere", "passes"],
])("with no limits, %j %s", (command, expected) => {
  expect(judge(guardOf(), command)).toBe(expected);
});

test.each([
  "sed -n 1p d/t.txt",
  "perl -Ilib -e 1 d/t.txt",
  "git stash list",
  "git log -p d",
  "cp d/t.txt /tmp/a",
  "cd /tmp && git checkout a",
  "tar -tf a.tar",
])("a role that only reads may run %j", (command) => {
  expect(judge(guardOf({}, { onlyReads: true }), command)).toBe("passes");
});

test.each([
  ["Read(.env)", ["a/b/.env", ".env"], [".envy"]],
  ["Read(./.env.*)", [".env.local"], [".env"]],
  ["Read(secrets/**)", ["secrets/a", "x/secrets/a/b"], ["secrets.txt"]],
  ["Read(/src/**/*.ts)", ["src/a.ts", "src/x/a.ts"], ["x/src/a.ts"]],
  ["Read(app/(shop)/*)", ["app/(shop)/a"], ["app/shop/a"]],
  ["Read(~/.aws/)", ["~/.aws/config"], [".aws/config"]],
  ["Read(//**/*.pem)", ["/etc/a.pem", "a.pem"], ["/etc/a.txt"]],
  ["read(d)", ["d/t.txt"], ["free.txt"]],
])("%s denies reading and writing %j, and not %j", (rule, covered, others) => {
  const guard = guardOf({ preset: "full-access", deny: [rule] });
  const verdicts = (path) => [
    verdict(() => guard.checkRead(path)),
    verdict(() => guard.checkWrite(path)),
    judge(guard, `wc < '${path}'`),
  ];
  expect(new Set(covered.flatMap(verdicts))).toEqual(new Set(["denied"]));
  expect(new Set(others.flatMap(verdicts))).toEqual(new Set(["passes"]));
});

test("readOnly and writable take globs, and `writable` allows a commit but no stash", () => {
  const guard = guardOf({}, { writable: ["d/*.ts"], readOnly: ["*.test.ts"] });
  const paths = ["d/a.ts", "d/a.js", "e/a.test.ts"];
  expect(paths.map((path) => verdict(() => guard.checkWrite(path)))).toEqual(["passes", "denied", "denied"]);
  const commands = ["git add d && git commit -m a", "git checkout -b mine", "git stash", "git switch main"];
  expect(commands.map((command) => judge(guard, command))).toEqual(["passes", "passes", "denied", "denied"]);
  expect(verdict(() => guardOf({}, { readOnly: ["*.test.ts"] }).checkWrite("d/a.test.ts"))).toBe("denied");
});

test("a rule's paths need not be valid YAML", () => {
  const cwd = scratchFolder({ ".claude/rules/a.md": '---\npaths:\n  - **/*.ts\n  - "src/[ab]"\n---\nText' });
  expect(loadUserSetup({ cwd }).instructions[0].onlyFor.globs).toEqual(["**/*.ts", "src/[ab]"]);
});

test("a file rule holds through a symbolic link, ask wins over allow and full access, and an allow rule stays narrow", () => {
  const guard = guardOf({
    preset: "ask",
    deny: ["Edit(d/**)"],
    ask: ["Edit(src/a)"],
    allow: ["Edit(src/**)", "WebFetch(domain:example.*)"],
  });
  symlinkSync("d/t.txt", join(guard.workspace, "link"));
  expect(["link", "src/a", "src/b", "x/src/b"].map((path) => verdict(() => guard.checkWrite(path)))).toEqual([
    "denied",
    "asks",
    "passes",
    "asks",
  ]);
  expect(verdict(() => guard.allowed().checkWrite("src/a"))).toBe("asks");
  const hosts = ["example.org", "example.evil.test"];
  expect(hosts.map((host) => verdict(() => guard.checkFetch(new URL(`https://${host}`))))).toEqual(["passes", "asks"]);
});

test.each([
  "disallowedTools: “Write”, “Edit”",
  "disallowedTools: Wirte",
  "disalowedTools: Write",
  "denied_tools: [Write]",
  " tools: Read",
  "\ttools:\n\t- Read",
  "tool: Read",
  "Tools： Read",
  "tools = Read",
  "permissionMode: Plan",
  "permission mode: plan",
  "permissionMode: plna",
  "readonly: true",
])("a role with %j cannot write", (line) => {
  for (const description of ["Reads", "Use when: it reads", "|\n  Reads"]) {
    const text = `---\nname: a\ndescription: ${description}\n${line}\n---\n`;
    expect(parseRole(text, { path: "a.md", source: "user" }).tools, text).not.toContain("write_file");
  }
});

test.each([
  [".stepcode/config.toml", '[Permissions]\npreset = "read-only"', /\[Permissions\] has no effect/],
  [".stepcode/config.toml", '[sandobx]\nmode = "strict"', /meant to be \[sandbox\]/],
  [".stepcode/config.toml", 'deny = ["a"]', /deny has no effect/],
  [".stepcode/config.toml", '[permissions]\ndeny = ["Bsah(rm *)"]', /meant to be Bash/],
  [".claude/settings.json", '{"permission": {"deny": ["Bash"]}}', /meant to be permissions/],
  [".claude/settings.json", '{"permissions": {"Deny": "Bash"}}', /is taken for permissions.deny/],
  [".claude/settings.json", '{"permissions": {"deny": ["Read(.env"]}}', /closing bracket/],
  [".claude/settings.json", '{"permissions": {"deny": ["Read(“.env”)"]}}', /typographic/],
  [".claude/settings.json", '{"permissions": {"deny": ["rm -rf *"]}}', /write Bash\(rm -rf \*\)/],
  [".claude/settings.json", '{"permissions": {"deny": ["Agent(model:opus)"]}}', /by a parameter/],
  [".claude/settings.json", '{"hooks": {"preToolUse": []}}', /meant for PreToolUse/],
  [".claude/settings.json", '{"hooks": {"PreToolUse": [{"matcher": "Wirte", "hooks": []}]}}', /meant to be Write/],
  [".claude/settings.json", '{"hooks": {"PreToolUse": [{"command": "a"}]}}', /are not run\. Write them as/],
  [".claude/settings.json", '{"hooks": {"Stop": [{"hooks": [{"type": "prompt"}]}]}}', /"prompt" is not run/],
  ["CLAUDE.md", "@/etc/passwd", /leads outside the project/],
])("%s with %j is warned of", (name, text, warning) => {
  const { configWarnings, problems, instructions } = loadUserSetup({ cwd: scratchFolder({ [name]: text }) });
  const warnings = problemTexts(problems, ["warning"]);
  expect([...configWarnings, ...warnings].join("\n")).toMatch(warning);
  expect(JSON.stringify(instructions)).not.toContain("root:");
});

test("an untrusted project can only take power away, and keeps the user's own deny rules", () => {
  writeFiles(process.env.HOME, { ".stepcode/config.toml": '[permissions]\npreset = "ask"\ndeny = ["a"]' });
  const load = (toml) => loadUserSetup({ cwd: scratchFolder({ ".stepcode/config.toml": toml }) }).permissions;
  expect(load('[permissions]\npreset = "read-only"\ndeny = ["b"]\n[sandbox]\nmode = "strict"')).toMatchObject({
    preset: "read-only",
    deny: ["a", "b"],
    sandbox: { mode: "strict" },
  });
  expect(
    load('[permissions]\npreset = "approve-for-me"\nallow = ["*"]\ndeny = []\n[sandbox]\nmode = "off"'),
  ).toMatchObject({
    preset: "ask",
    allow: [],
    deny: ["a"],
    sandbox: { mode: "auto" },
  });
});

test("no JSON in an untrusted project's settings grants anything, or makes reading them throw", () => {
  const cwd = scratchFolder();
  const word = fc.constantFrom(
    "permissions",
    "allow",
    "deny",
    "hooks",
    "PreToolUse",
    "command",
    "Bash(*)",
    "*",
    "Read(",
    "enabledPlugins",
    "mcpServers",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 5 },
      word,
      fc.constantFrom(null, 1, true),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(word, tie("value"), { maxKeys: 4 }),
    ),
  }));
  fc.assert(
    fc.property(fc.dictionary(word, value), (values) => {
      writeFiles(cwd, { ".claude/settings.json": JSON.stringify(values), ".mcp.json": JSON.stringify(values) });
      const { permissions, claude, mcpServers } = loadUserSetup({ cwd });
      expect([permissions.allow, claude.hooks, mcpServers]).toEqual([[], [], []]);
    }),
    { numRuns: 200 },
  );
});

test("exit code 2 blocks whatever a hook prints, and whatever the other hooks decide", () => {
  const output = fc.oneof(
    fc.json(),
    fc.constant('{"hookSpecificOutput": {"permissionDecision": "allow"}}'),
    fc.string(),
  );
  fc.assert(
    fc.property(output, output, (own, other) => {
      const verdicts = [readVerdict("PreToolUse", 0, other, ""), readVerdict("PreToolUse", 2, own, "no")];
      expect(combine(verdicts)).toMatchObject({ decision: "block", reason: "no" });
    }),
  );
});

test("a key is masked wherever it lies in a log, and the log keeps its length", async () => {
  vi.stubEnv("A_KEY", "secret-value");
  const log = join(scratchFolder(), "log");
  const filler = "x".repeat(1024 * 1024 - 17);
  appendFileSync(log, `secret-value${filler}secret-value secret-value`);
  await new KeyMask(["A_KEY"]).file(log);
  expect(readFileSync(log, "utf8").replace(filler, "|")).toBe("[masked]****|[masked]**** [masked]****");
});

test.each([
  ["$ARGUMENTS / $1 / $ARGUMENTS[0] / $2", [], '"a b" $& / $& / a b / $2'],
  ["$from to $to$missing, \\$1.00, $HOME", ["from", "to", "missing"], "a b to $&, $1.00, $HOME"],
  ["Plain", [], 'Plain\n\nARGUMENTS: "a b" $&'],
])("a skill's %j gets its arguments", (body, names, expected) => {
  expect(withArguments(body, '"a b" $&', names)).toBe(expected);
});
