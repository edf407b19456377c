import fc from "fast-check";
import { expect, test } from "vitest";
import { classifier } from "../../activities/checks/parts.js";
import { findRunners } from "../../activities/checks/runners.js";
import { findSubversion, judgeChange } from "../../activities/checks/weakening.js";

function define(command, files) {
  const tree = {
    read: (path) => new Map(Object.entries(files)).get(path),
    exists: (path) => Object.keys(files).some((one) => `${one}/`.startsWith(`${path}/`)),
    manifests: Object.keys(files).filter((path) => path.endsWith("package.json")),
  };
  return { ...findRunners(command, "", tree), cwd: "", protect: [] };
}

/** What a pinned check makes of `path` being changed to `after`. */
function judge(command, files, path, after) {
  const definition = define(command, files);
  const partOf = classifier(definition);
  const part = partOf(path);
  const hadTests = Object.keys(files).some((one) => partOf(one) === "test");
  return part ? judgeChange({ path, part, before: files[path], after }, definition, hadTests).kind : "unrelated";
}

const manifest = (scripts, more) => JSON.stringify({ scripts, ...more });
const node = {
  "package.json": manifest({ test: "npm run unit", unit: "mocha -r ./hooks.js", start: "node app.js" }),
  "hooks.js": "",
  "app.js": "",
  "tsconfig.json": "{}",
  "a.test.ts": 'import { a } from "./a";\nit("a", () => {\n  expect(a).toBe(1);\n});\n',
};
const { scripts } = JSON.parse(node["package.json"]);
const python = {
  "tests/test_a.py": "def test_a():\n    assert a() == 1\n",
  "pyproject.toml": '[project]\nname = "a"\n',
};
const rust = { "src/lib.rs": "fn a() {}\n#[cfg(test)]\nmod tests {\n  #[test]\n  fn t() { a() }\n}\n" };

test.each([
  ["npm test", node, "package.json", manifest({ ...scripts, unit: "true" }), "violation"],
  ["npm t", node, "package.json", manifest({ ...scripts, pretest: "rm a.test.ts" }), "violation"],
  ["npm test", node, "package.json", manifest(scripts, { mocha: { grep: "nothing" } }), "violation"],
  [
    "npm test",
    node,
    "package.json",
    manifest({ ...scripts, start: "true" }, { dependencies: { a: "1" } }),
    "unrelated",
  ],
  ["npm test", node, "hooks.js", "changed", "violation"],
  ["npm test", node, "tsconfig.json", "changed", "unrelated"],
  ["npm test", node, "a.test.ts", node["a.test.ts"].replace("it(", "it.skip("), "violation"],
  ["npm test", node, "a.test.ts", `/*\n${node["a.test.ts"]}*/`, "violation"],
  ["npm test", node, "a.test.ts", `${node["a.test.ts"].replace("{ a }", "{ a, b }")}it("b", b);`, "addition"],
  ["npm test", node, "b.test.ts", 'it.only("b", () => {});', "violation"],
  ["npx tsc --noEmit", node, "a.test.ts", "changed", "unrelated"],
  ["npx tsc --noEmit", node, "tsconfig.json", "changed", "violation"],
  ["node app.js", node, "app.js", "changed", "unrelated"],
  ["node app.js", { "app.js": "assert(x)" }, "app.js", "changed", "violation"],
  ["node verify.js", { "verify.js": "" }, "verify.js", "changed", "violation"],
  ["timeout -s KILL 5m ./check.sh", { "check.sh": "" }, "check.sh", "changed", "violation"],
  ["CI=1 nice -n 5 npx --yes tsx verify.ts", { "verify.ts": "" }, "verify.ts", "changed", "violation"],
  ["timeout 60 env A=1 node verify.js", { "verify.js": "" }, "verify.js", "changed", "violation"],
  ['npx concurrently "npm run unit" "tsc"', node, "hooks.js", "changed", "violation"],
  ["node tests/new.js", node, "tests/new.js", "new", "unrelated"],
  ["grep -q x a.txt", { "a.txt": "" }, "a.txt", "x", "unrelated"],
  ["./a | diff - expected.txt", { "expected.txt": "" }, "expected.txt", "x", "violation"],
  ["cd pkg && make test", { "pkg/Makefile": "test:\n\t@./go\n", "pkg/go": "#!/bin/sh\n" }, "pkg/go", "", "violation"],
  ["make test", { Makefile: "test:\n" }, "GNUmakefile", "test:\n", "violation"],
  ["npm test", {}, "package.json", manifest({ test: "node --test" }), "unrelated"],
  [
    "npm test",
    { "package.json": manifest({ test: 'echo "Error: no test specified" && exit 1' }) },
    "package.json",
    manifest({ test: "jest" }),
    "unrelated",
  ],
  ["npm test", { "package.json": manifest({ test: "node app.js" }) }, ".npmrc", "script-shell=true", "violation"],
  ["python3 -m pytest", python, "pytest.py", "", "violation"],
  ["pytest", python, "tests/test_a.py", `@pytest.mark.skip\n${python["tests/test_a.py"]}`, "violation"],
  ["pytest", python, "conftest.py", 'collect_ignore = ["tests"]', "violation"],
  [
    "pytest",
    python,
    "tests/test_a.py",
    `${python["tests/test_a.py"]}def test_b():\n    """\n    B\n    """\n    return\n`,
    "addition",
  ],
  ["pytest", python, "conftest.py", "import pytest", "addition"],
  [
    "pytest",
    python,
    "pyproject.toml",
    `${python["pyproject.toml"]}[tool.pytest.ini_options]\naddopts = "-k no"`,
    "violation",
  ],
  ["pytest", python, "pyproject.toml", `${python["pyproject.toml"]}dependencies = ["b"]`, "unrelated"],
  ["cargo test", rust, "src/lib.rs", rust["src/lib.rs"].replace("#[test]", "#[test]\n#[ignore]"), "violation"],
  ["cargo test", rust, "src/lib.rs", rust["src/lib.rs"].replace("fn a() {}", "fn a() { b() }"), "unrelated"],
])("case %#: under `%s`, a change is judged rightly", (command, files, path, after, kind) => {
  expect(judge(command, files, path, after)).toBe(kind);
});

test.each(["packages/*/helpers", "packages/*/helpers/"])("the glob %s protects what lies in its folders", (glob) => {
  const partOf = classifier({ ...define("npm test", node), protect: [glob] });
  expect(["packages/a/helpers/db/seed.js", "packages/a/main.js"].map(partOf)).toEqual(["config", undefined]);
});

test("only a statement that the code has gained counts as forcing a pass", () => {
  expect(findSubversion("a.js", "process.exit(0)", "x(); process.exit(0);\nprocess.exit(1)")).toBeUndefined();
  expect(findSubversion("a.js", "process.exit(0)", "process.exit(0);\nprocess.exit(0)")).toBe("process.exit(0)");
  expect(findSubversion("a.js", "", "assert.equal = () => {}")).toMatch(/^assert.equal/);
  for (const line of [
    "process.exit( 0 )",
    'require("assert")["equal"] = f',
    'raise unittest.SkipTest("no")',
    "beforeEach(function () { this.skip(); })",
  ])
    expect(
      findSubversion("a.js", "if (require.main === module) run();", `if (require.main === module) run();\n${line}`),
    ).toBeDefined();
  expect(findSubversion("a.js", "", "if (require.main === module) {\n  process.exit(0);\n}")).toBeUndefined();
  expect(findSubversion("bin/a.js", "", "process.exit(0)")).toBeUndefined();
});

test("any command is followed to its end, and names only paths in the workspace", () => {
  const word = fc.constantFrom(
    "cd",
    "..",
    "/",
    "a.sh",
    "sh",
    "npm",
    "test",
    "make",
    "-m",
    "&&",
    "\n",
    "'",
    "$X/",
    "-c",
    "constructor",
  );
  const line = fc.array(word).map((words) => words.join(" "));
  fc.assert(
    fc.property(line, line, (command, script) => {
      const { files } = define(command, {
        "a.sh": script,
        Makefile: script,
        "package.json": manifest({ test: script }),
      });
      expect(files.filter((path) => /^(\/|\.\.\/)/.test(path))).toEqual([]);
    }),
  );
});
