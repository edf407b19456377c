import {
  type Edit,
  judgeStep,
  type ProofStep,
  type StepResult,
  type Verdict,
} from "../../../../protocol/findings/proof.js";
import { MAX_QUOTE_CHARS } from "../../../../protocol/findings/quote.js";
import { isRecord } from "../../../../protocol/json.js";
import type { JobCall, StepJobResult } from "../../../../protocol/work/calls.js";
import { request, type ScriptContext } from "../calls.js";
import { Options } from "./options.js";

const MAX_STEPS = 20;
const DEFAULT_TIMEOUT_MS = 600_000;
const EVIDENCE_CHARS = 2000;

export interface Shown {
  label?: string;
  phase?: string;
}

function isEdit(value: unknown): value is Edit {
  if (!isRecord(value)) return false;
  const { path, search, replace, line } = value;
  const hasTexts = typeof path === "string" && typeof search === "string" && typeof replace === "string";
  return hasTexts && search.length <= MAX_QUOTE_CHARS && typeof (line ?? 1) === "number";
}

function readStep(given: unknown): ProofStep {
  const options = new Options("proof", given);
  const command = options.text("command");
  const expect = options.read("expect", '"pass" or "fail"', (value) => value === "pass" || value === "fail");
  if (!command?.trim() || !expect)
    throw new TypeError(
      'Each step of a proof needs a command and an outcome: { command: "npm test", expect: "pass" }.',
    );
  const isFiles = (value: unknown): value is Record<string, string> =>
    isRecord(value) && Object.values(value).every((content) => typeof content === "string");
  const isEdits = (value: unknown): value is Edit[] => Array.isArray(value) && value.every(isEdit);
  const edits = options.read(
    "edits",
    "a list of { path, search, replace }, with at most 10,000 characters in search",
    isEdits,
  );
  return {
    command,
    expect,
    output: options.text("output"),
    base: options.text("base"),
    patch: options.text("patch"),
    files: structuredClone(options.read("files", "an object of paths and their contents", isFiles)),
    edits: edits?.map(({ path, search, replace, line }) => ({ path, search, replace, line: line ?? undefined })),
    timeoutMs: options.timeout(),
  };
}

export function readProof(given: unknown): ProofStep[] {
  const steps: unknown[] = Array.isArray(given) ? given : [given];
  if (steps.length === 0 || steps.length > MAX_STEPS) throw new RangeError(`A proof has from 1 to ${MAX_STEPS} steps.`);
  return steps.map(readStep);
}

/** The end of the output, or the part around the expected text if the end lacks it. */
function excerptOf(output: string, expected = ""): string {
  const found = output.lastIndexOf(expected);
  const end = found === -1 ? output.length : Math.min(output.length, found + expected.length + EVIDENCE_CHARS / 2);
  return output.slice(Math.max(0, end - EVIDENCE_CHARS), end);
}

async function runStep(step: ProofStep, shown: Shown): Promise<StepJobResult> {
  const { command, base, patch, files, edits, timeoutMs = DEFAULT_TIMEOUT_MS } = step;
  const call: JobCall = { kind: "job", command, scratch: { base, patch, files, edits } };
  const { value, failure } = await request(call, { ...shown, timeoutMs, rerun: true });
  return failure
    ? { exitCode: null, output: "", durationMs: 0, error: failure.error.message }
    : (value as StepJobResult);
}

/** Runs the steps in order, each in a scratch worktree of its own, until one settles the verdict. */
export async function runProof(steps: ProofStep[], { label = "prove", phase }: Shown): Promise<Verdict> {
  const evidence: StepResult[] = [];
  const doubts: { command: string; reason: string }[] = [];
  for (const [at, step] of steps.entries()) {
    const { command, expect, base } = step;
    const { exitCode, output, durationMs, error } = await runStep(step, {
      label: steps.length > 1 ? `${label} (${at + 1})` : label,
      phase,
    });
    evidence.push({ command, expect, base, exitCode, output: excerptOf(output, step.output), durationMs });
    if (exitCode === null) return { status: "unproved", reason: error ?? "", evidence };
    const verdict = judgeStep(step, { exitCode, output });
    if (verdict.kind === "held") continue;
    const isBrokenThroughout = exitCode !== 0 && doubts.some((doubt) => doubt.command === command);
    if (verdict.kind === "doubtful") doubts.push({ command, reason: verdict.reason });
    else if (isBrokenThroughout) return { status: "unproved", reason: doubts.at(-1)?.reason ?? "", evidence };
    else return { status: verdict.kind, reason: verdict.reason, evidence };
  }
  const doubt = doubts.find(
    (one) => !evidence.some(({ command, exitCode }) => command === one.command && exitCode === 0),
  );
  if (doubt) return { status: "unproved", reason: doubt.reason, evidence };
  return { status: "proved", reason: "Its proof ran, and behaved as claimed.", evidence };
}

export function prove(context: ScriptContext, proof: unknown, given: unknown): Promise<Verdict> {
  const options = new Options("prove", given);
  const shown = { label: options.displayText("label"), phase: options.displayText("phase") ?? context.phase };
  return runProof(readProof(proof), shown);
}
