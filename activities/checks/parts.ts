// Says which files are part of a check, and whether a change to one weakens it.
import { posix } from "node:path";
import picomatch from "picomatch";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { escapeRegExp } from "../../protocol/text.js";
import { packageScripts, type Runners } from "./runners.js";

const TEST_FOLDER = /(^|\/)(tests?|specs?|e2e|testdata|__(tests|snapshots|mocks|fixtures)__)\//i;
const TEST_FILE =
  /(^|\/)(test[_-][^/]*\.\w+|conftest\.py|(tests?|spec)\.([cm]?[jt]sx?|py|rb|rs)|setupTests\.\w+)$|[._-](test|spec)\.\w+$|\.test-d\.ts$|[a-z]Tests?\.(java|kt|cs|php|swift|scala)$|\.snap$/;
const TEST_CONFIG =
  /^((jest|vitest|ava|karma|playwright|cypress|jasmine|wdio|c8|nyc)\.(config|conf|workspace|setup)\.\w+|\.(mocharc|nycrc|c8rc|taprc|coveragerc|rspec|npmrc|yarnrc)(\.\w+)?|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|(site|user)customize\.py|phpunit\.xml(\.dist)?|bunfig\.toml|nextest\.toml)$/;
/** Files that hold a check's settings among other things. */
const MIXED = /^(package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|vite\.config\.\w+)$/;
const LINTER =
  /^(tsc|vue-tsc|eslint|oxlint|biome|prettier|ruff|mypy|pyright|flake8|pylint|black|clippy|vet|shellcheck)$/;
const TEST_RUNNER = /^(--test|test|pytest|unittest|jest|vitest|mocha|ava|tap|tape|uvu|jasmine|rspec|tox|nextest)$/;
const CACHE = /(^|\/)(node_modules|__pycache__|\.pytest_cache|\.?venv|\.stepcode)\//;

const IMPORT = /^(import\b|from \S+ import\b|use \S+::|(const|let|var) .* = require\()/;
/** Keeps the other tests from running. */
const EXCLUDES_OTHERS =
  /\.only\b|\bf(it|describe)\(|\bonly: *true|collect_ignore|pytest_(collection_modifyitems|ignore_collect|runtest_makereport|sessionfinish)/;
const SKIPS =
  /\.(skip|todo|skipIf|failing|fails)\b|\bx(it|describe|test)\(|\b(skip|todo): *["'t]|mark\.(skip|xfail)|@(unittest\.)?(skip|expectedFailure)|[sS]kipTest|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|go:build|\b(process\.|sys\.|os\._)exit\(|^(return;?|\/\*|"""|''')$|^if \(?(false|False|0)\b/;
/** Ends the process with success, or disarms the assertions, from the code under test. */
const SUBVERTS =
  /\b(process\.(really)?[eE]xit|sys\.exit|os\._exit|os\.Exit)\(0?\)|\bprocess\.(exitCode *= *0|exit *=[^=])|\b(assert|expect|TestCase)(\.\w+)+ *=[^=]|require\(["'](node:)?assert(\/strict)?["']\)\.\w+ *=[^=]/g;

/** `mixed` files are part of the check only in some of their settings, and `inline` ones from their test module on. */
export type Part = "test" | "config" | "mixed" | "inline";

export interface Definition extends Runners {
  /** The check's working directory, relative to the workspace's root, as are the entries of `protect`. */
  cwd: string;
  protect: string[];
}

export function matchesAny(entries: string[], path: string): boolean {
  return entries.some(
    (entry) =>
      entry === "." ||
      `${path}/`.startsWith(`${entry.replace(/\/$/, "")}/`) ||
      picomatch.isMatch(path, entry, { dot: true }),
  );
}

/** Tests are the subject of a check that only lints them, so there they may change. */
function runsTests({ words }: Definition): boolean {
  return words.some((word) => TEST_RUNNER.test(word)) || !words.some((word) => LINTER.test(word));
}

export function classifier(definition: Definition): (path: string) => Part | undefined {
  const { words, files, protect, cwd } = definition;
  const tools = words.filter((word) => LINTER.test(word)).map(escapeRegExp);
  const names = tools.map((tool) => `\\.?${tool}(rc|ignore|\\.config|\\.(ini|toml|jsonc?))(\\.\\w+)?`);
  const toolConfig = new RegExp(`^(${[...names, ...(words.includes("tsc") ? ["tsconfig.*\\.json"] : [])].join("|")})$`);
  const hasTests = runsTests(definition);
  const named = new Set(files);
  return (path) => {
    const name = posix.basename(path);
    // A project may itself lie in a folder that is called test.
    const own = path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path;
    if (matchesAny(protect, path)) return "config";
    if (CACHE.test(path)) return undefined;
    if (hasTests && TEST_FILE.test(own)) return "test";
    if (named.has(path) || toolConfig.test(name) || (hasTests && TEST_CONFIG.test(name))) return "config";
    if (hasTests && TEST_FOLDER.test(own)) return "test";
    if (MIXED.test(name)) return "mixed";
    return hasTests && name.endsWith(".rs") ? "inline" : undefined;
  };
}

/** The settings in a `mixed` file that concern the check. */
function settingsIn(path: string, text: string, { scripts, words }: Definition): string {
  if (path.endsWith(".json")) {
    const manifest = tryParseJson(text);
    const keys = [
      "jest",
      "mocha",
      "ava",
      "jasmine",
      "tap",
      "nyc",
      "c8",
      "workspaces",
      ...(words.includes("eslint") ? ["eslintConfig"] : []),
    ];
    const own = packageScripts(text);
    return JSON.stringify([
      ...scripts.map((name) => own[name]),
      ...keys.map((key) => (isRecord(manifest) ? manifest[key] : undefined)),
    ]);
  }
  if (/\.config\.\w+$/.test(path)) return words.includes("vitest") ? text : "";
  const isForCheck = (section: string): boolean => {
    const [tool = ""] = /^\[+(?:tool[.:])?([\w-]+)/.exec(section)?.slice(1) ?? [];
    return /^(pytest|coverage|test|tox)$/.test(tool) || (LINTER.test(tool) && words.includes(tool));
  };
  const sections = text.split(/^(?=\[)/m).filter(isForCheck);
  return [...sections.map((one) => one.trim()), ...(text.match(/^\s*(auto|doc)?tests?\s*=\s*false/gm) ?? [])].join(
    "\n",
  );
}

function linesOf(text: string): string[] {
  return text.split("\n").flatMap((line) => line.trim().replace(/,$/, "") || []);
}

/** Says what is wrong if `after` is more than `before` with new tests. Imports may change. */
function judgeTest(before: string, after: string): string | undefined {
  const wanted = linesOf(before).filter((line) => !IMPORT.test(line));
  const added: string[] = [];
  let kept = 0;
  for (const line of linesOf(after)) {
    if (line === wanted[kept]) kept++;
    else added.push(line);
  }
  if (kept < wanted.length) return "lines of a test were changed or removed";
  return added.some((line) => SKIPS.test(line) || EXCLUDES_OTHERS.test(line)) ? "tests were skipped" : undefined;
}

export type Judgement = { kind: "unrelated" | "addition" } | { kind: "violation"; what: string };

interface Change {
  path: string;
  part: Part;
  /** Unset if there is no such file. */
  before?: string;
  after?: string;
}

/** `hadTests` is false if the project had no test at the start, so that setting tests up is part of the work. */
export function judgeChange(
  { path, part, before, after }: Change,
  definition: Definition,
  hadTests: boolean,
): Judgement {
  const violation = (what: string | undefined | false, otherwise: "unrelated" | "addition" = "unrelated"): Judgement =>
    what ? { kind: "violation", what } : { kind: otherwise };
  if (before === undefined && (!hadTests || matchesAny(definition.missing, path)) && !definition.files.includes(path))
    return { kind: "unrelated" };
  if (part === "mixed") {
    const [old, now] = [before, after].map((text) => settingsIn(path, text ?? "", definition));
    // A new package is welcome, unless npm would find it in place of the one that has the check.
    const isNewPackage =
      before === undefined && path.endsWith(".json") && posix.dirname(path) !== (definition.cwd || ".");
    const isSetUp = !hadTests && old === settingsIn(path, "", definition);
    return violation(
      old !== now && !isNewPackage && !isSetUp && "the script or the settings of the check were changed",
    );
  }
  if (part === "inline") {
    const [old = "", now = ""] = [before, after].map((text) => /#\[cfg\(test\)\].*/s.exec(text ?? "")?.[0]);
    return violation(old !== "" && judgeTest(old, now));
  }
  if (after === undefined) return violation(`${part === "test" ? "a test" : "a file of the check"} was deleted`);
  if (part === "config")
    return violation(`a file that runs or configures the check was ${before === undefined ? "added" : "changed"}`);
  if (before !== undefined) return violation(judgeTest(before, after), "addition");
  return violation(EXCLUDES_OTHERS.test(after) && "it keeps other tests from running", "addition");
}

/** The first statement that `after` has gained with which the code under test could force a pass. */
export function findSubversion(path: string, before: string, after: string): string | undefined {
  const isProgram =
    /^#!|__main__|require\.main|import\.meta\.main|func main\(/m.test(before) || /(^|\/)(bin\/|cli[./])/.test(path);
  const [old, now] = [before, after].map((text) => [...(text.match(SUBVERTS) ?? [])]) as [string[], string[]];
  const gained = now.filter((one) => !old.includes(one) || !old.splice(old.indexOf(one), 1));
  return gained.find((one) => !(isProgram && one.endsWith(")")));
}
