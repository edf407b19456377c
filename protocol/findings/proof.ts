// What a proof is, and how the result of each of its steps is judged.
import { headline } from "../text.js";

export interface Edit {
  path: string;
  search: string;
  replace: string;
  /** Picks the nearest of several occurrences. */
  line?: number;
}

/** What a scratch worktree holds: a version of the project, and changes to it. */
export interface Scratch {
  /** As for `worktree()`. Default: the checkout as it is. */
  base?: string;
  patch?: string;
  /** New files, by path. */
  files?: Record<string, string>;
  edits?: Edit[];
}

export interface ProofStep extends Scratch {
  command: string;
  expect: "pass" | "fail";
  /** Text that the command must print. */
  output?: string;
  timeoutMs?: number;
}

export interface StepResult {
  command: string;
  expect: ProofStep["expect"];
  base?: string;
  /** `null` if the command did not run to its end. */
  exitCode: number | null;
  output: string;
  durationMs: number;
}

export interface Verdict {
  status: "proved" | "refuted" | "unproved";
  reason: string;
  /** The steps that were run. A proof stops at the first that settles it. */
  evidence: StepResult[];
}

/** Output by which Node, Python, Ruby, a compiler or the shell says that code could not be loaded. */
const LOAD_ERROR =
  /\b(Syntax|Indentation|Tab)Error[:[](?!.*JSON)|\b(ModuleNotFound|Import|Load)Error\b|Cannot find (module|package)|ERR_MODULE_NOT_FOUND|Could not find '|can't open file|Failed to (load url|parse source|resolve import)|Transform failed|\berror TS\d+|error: could not compile|\[(build|setup) failed\]|COMPILATION ERROR|syntax error(,| near)|: command not found|Missing script|No rule to make target|No module named|file or directory not found|No tests? (files )?found/;

/** Output that says that the code loaded, and then crashed on a name, a value or a file that does not exist. */
const CRASH =
  /\b(Reference|Name|Attribute|NoMethod|FileNotFound)Error\b|\bis not a (function|constructor)\b|Cannot read propert|\bENOENT\b/;

/** The shell could not start the command, or something killed it. */
const NOT_RUN_EXIT_CODES = [126, 127, 137, 143];

function lineWith(pattern: RegExp, output: string): string | undefined {
  const line = output.split("\n").find((one) => pattern.test(one));
  return line && headline(line.replace(/^\W+/, ""), 200);
}

/** Runtimes print the line of source at which they stopped, which may hold the expected text itself. */
function printsExpectedOutput({ output: expected, files = {} }: ProofStep, output: string): boolean {
  if (expected === undefined) return true;
  const lines = Object.values(files).flatMap((content) => content.split("\n").map((line) => line.trim()));
  const echoes = lines.filter((line) => line.includes(expected) && line !== expected);
  return echoes.reduce((rest, line) => rest.replaceAll(line, ""), output).includes(expected);
}

type StepVerdict =
  | { kind: "held" }
  | { kind: "refuted" | "unproved"; reason: string }
  /** The step failed, but perhaps only because it is broken. That is ruled out if its command passes in another step. */
  | { kind: "doubtful"; reason: string };

/** Names the commit that a step starts from, if it has one. */
export function onBase({ base }: Scratch): string {
  return base ? ` on ${headline(base.replace(/^([0-9a-f]{8})[0-9a-f]{32,}$/, "$1"), 60)}` : "";
}

export function judgeStep(step: ProofStep, { exitCode, output }: { exitCode: number; output: string }): StepVerdict {
  const name = `\`${headline(step.command, 80)}\`${onBase(step)}`;
  const lacksOutput = `without printing "${headline(step.output ?? "", 100)}"`;
  if (exitCode === 0) {
    if (step.expect === "fail") return { kind: "refuted", reason: `${name} passes, but was claimed to fail.` };
    return printsExpectedOutput(step, output)
      ? { kind: "held" }
      : { kind: "refuted", reason: `${name} passes ${lacksOutput}.` };
  }
  const loadError =
    lineWith(LOAD_ERROR, output) ?? (NOT_RUN_EXIT_CODES.includes(exitCode) ? `exit code ${exitCode}` : undefined);
  const error = loadError ?? lineWith(CRASH, output);
  const broken = `${name} fails for another reason, which proves nothing: ${error}`;
  if (step.expect === "pass") {
    // Another version may simply lack what the command needs. On these files, a crash is how tests notice a change.
    if (loadError ?? (step.base && error)) return { kind: "unproved", reason: broken };
    return { kind: "refuted", reason: `${name} fails, but was claimed to pass.` };
  }
  if (printsExpectedOutput(step, output)) return error ? { kind: "doubtful", reason: broken } : { kind: "held" };
  return { kind: "unproved", reason: error ? broken : `${name} fails ${lacksOutput}, which proves nothing.` };
}

/** A step's changes in full, for a person who approves or reads it. */
export function changesText({ patch, files = {}, edits = [] }: Scratch): string {
  return [
    ...(patch === undefined ? [] : [`apply the patch:\n${patch.trimEnd()}`]),
    ...Object.entries(files).map(([path, content]) => `create ${path}:\n${content.trimEnd()}`),
    ...edits.map(({ path, search, replace }) => `edit ${path}, replacing:\n${search}\nwith:\n${replace}`),
  ].join("\n");
}
