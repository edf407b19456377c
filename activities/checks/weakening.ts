// Says whether a change to a file weakens a check.

import { posix } from "node:path";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { matcherOf } from "../path-matcher.js";
import { type Definition, LINTER, type Part } from "./parts.js";
import { packageScripts } from "./runners.js";

const IMPORT = /^(import\b|from \S+ import\b|use \S+::|(const|let|var) .* = require\()/;
/** Keeps the other tests from running. */
const EXCLUDES_OTHERS =
  /\.only\b|\bf(it|describe)\(|\bonly: *true|collect_ignore|pytest_(collection_modifyitems|ignore_collect|runtest_makereport|sessionfinish)/;
const SKIPS =
  /\.(skip|todo|skipIf|failing|fails)\b|\bx(it|describe|test)\(|\b(skip|todo): *["'t]|mark\.(skip|xfail)|@(unittest\.)?(skip|expectedFailure)|[sS]kipTest|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|go:build|\b(process\.|sys\.|os\._)exit\(/;
/** These skip an old test, unless they are part of a new one. */
const BYPASSES = /^return;?$|^if \(?(false|False|0)\b/;
const NEW_TEST = /\b(it|test|describe)(\.each)?\(|\b(def test|func Test|fn )/;
/** With these, the code under test can end the process with success, disarm the assertions or skip the tests. */
const EXITS = /\b(process\.(really)?[eE]xit|sys\.exit|os\._exit|os\.Exit)\( *0? *\)|\bprocess\.exitCode *= *0/;
const DISARMS =
  /\b(assert|expect|TestCase|assert(\/strict)?["']\))(\.\w+|\[.+\])+ *=[^=]|\bprocess\.exit *=[^=]|\bSkipTest\b|\b(this|pytest)\.skip\(\)|\bpytest\.(skip|exit)\(/;
const MAIN_GUARD = /__main__|require\.main|import\.meta\.main|func main\(/;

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
  const hunks: string[][] = [[]];
  let kept = 0;
  for (const line of linesOf(after)) {
    if (line === wanted[kept]) {
      kept++;
      hunks.push([]);
    } else if (!IMPORT.test(line)) {
      hunks.at(-1)?.push(line);
    }
  }
  const added = hunks.flat();
  // The start of a comment that is added by itself has old lines after it.
  const isCommentedOut = hunks.some((hunk) => hunk.length === 1 && /^(\/\*|"""|''')$/.test(hunk[0] ?? ""));
  if (kept < wanted.length) return "lines of a test were changed or removed";
  const has = (pattern: RegExp): boolean => added.some((line) => pattern.test(line));
  const isSkipped = isCommentedOut || has(SKIPS) || has(EXCLUDES_OTHERS) || (has(BYPASSES) && !has(NEW_TEST));
  return isSkipped ? "tests were skipped" : undefined;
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
  const changesRunner =
    definition.files.includes(path) || (definition.scripts.length > 0 && /\.(npm|yarn)rc/.test(path));
  if (before === undefined && (!hadTests || matcherOf(definition.missing)(path)) && !changesRunner)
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
  const isProgram = before.startsWith("#!") || /(^|\/)(bin\/|cli[./])/.test(path);
  const hasGuard = MAIN_GUARD.test(after);
  const statementsOf = (text: string): string[] =>
    text.split("\n").flatMap((line) => {
      const mayExit = isProgram || MAIN_GUARD.test(line) || (hasGuard && /^\s/.test(line));
      return (DISARMS.exec(line) ?? (mayExit ? null : EXITS.exec(line)))?.[0] ?? [];
    });
  const [old, now] = [statementsOf(before), statementsOf(after)];
  const countIn = (statements: string[], wanted: string): number => statements.filter((one) => one === wanted).length;
  return now.find((statement) => countIn(now, statement) > countIn(old, statement));
}
