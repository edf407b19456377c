import fc from "fast-check";
import { expect, test } from "vitest";
import { parseRole } from "../../agents/role-file.js";
import { loadRoles } from "../../agents/roles.js";
import { UsageError } from "../../protocol/errors.js";
import { scratchFolder } from "../support/project.js";

const parse = (fields) => parseRole(`---\n${fields}\n---\nThe prompt.`, { path: "role.md", source: "project" });

test("a description with colons is the whole line", () => {
  expect(parse("name: a\ndescription: Use when: the build breaks. Note: fast\ntools: Read, Grep, Glob")).toMatchObject({
    description: "Use when: the build breaks. Note: fast",
    tools: ["read_file", "search_files", "find_files"],
    prompt: "The prompt.",
  });
});

test("example dialogue on unindented lines belongs to the description", () => {
  const description = 'Mends things.\n<example>\nContext: a red build\nuser: "help"\nassistant: "on it"\n</example>';
  expect(parse(`name: a\ndescription: ${description}\ntools: [Write, MultiEdit, bash]\nmodel: haiku`)).toMatchObject({
    description,
    tools: ["write_file", "edit_file", "run_command"],
    model: "haiku",
  });
});

test("other tools' names resolve, and each unknown one warns once and grants nothing", () => {
  const role = parse("name: a\ndescription: b\ntools: READ, Bash(git log:*), Levitate, Levitate, Write(docs/*)");
  expect(role).toMatchObject({ tools: ["read_file", "run_command"], onlyCommands: ["git log:*"] });
  expect(role.warnings).toEqual([expect.stringContaining("Levitate"), expect.stringContaining("Write(docs/*)")]);
  expect(parse("name: a\ndescription: b\ndisallowedTools: Write, Edit").tools).not.toContain("edit_file");
});

test("front matter that is code is refused, and not run", () => {
  const text = "---js\n{ name: (globalThis.wasRun = 'a'), description: 'b' }\n---\n";
  expect(() => parseRole(text, { path: "role.md", source: "project" })).toThrow(/Only YAML/);
  expect(globalThis.wasRun).toBeUndefined();
});

test("a file with a byte order mark and CRLF gives the same role as a clean one", () => {
  const clean =
    "---\nname: relectrice-générale\ndescription: Relit: tout\ntools:\n  - Read\n  - Bash\n---\nUn.\nDeux.\n";
  const load = (text) => ({ ...loadRoles(scratchFolder({ ".claude/agents/a.md": text })).roles[0], path: "" });
  expect(load(`\uFEFF${clean.replaceAll("\n", "\r\n")}`)).toEqual(load(clean));
  expect(load(clean)).toMatchObject({ name: "relectrice-générale", tools: ["read_file", "run_command"] });
});

test("no prose in a description widens a role's tools", () => {
  const words = fc.constantFrom(
    "a",
    ": ",
    "\n",
    '"',
    "'",
    "- ",
    "#",
    "[",
    "{",
    "*",
    "&",
    "|",
    ">",
    "user:",
    "\t",
    "  ",
  );
  fc.assert(
    fc.property(fc.array(words, { maxLength: 12 }), (prose) => {
      try {
        expect(parse(`name: a\ndescription: Does ${prose.join("")}\ntools: Read`).tools).toEqual(["read_file"]);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
      }
    }),
    { numRuns: 1000 },
  );
});

test("what limits a role in other tools limits it here, or warns", () => {
  const tools = (fields) => parse(`name: a\ndescription: b\n${fields}`).tools;
  expect(tools("tools: Read, Edit, Write\npermissionMode: plan")).toEqual(["read_file"]);
  expect(tools("tools: All tools except Bash")).toEqual(
    tools("tools: inherit").filter((name) => name !== "run_command"),
  );
  expect(parse("name: a\ndescription: b\nisolation: Worktree\nhooks:\n  PreToolUs: []")).toMatchObject({
    isolated: true,
    warnings: [expect.stringContaining("meant for PreToolUse")],
  });
});
