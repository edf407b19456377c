// How each call ends in a rehearsal or a test: as its given answer says, or else with a placeholder.
import { fingerprintOf } from "../findings/quote.js";
import { isRecord, isTextList, type Json } from "../json.js";
import { formatDuration, headline, someOf } from "../text.js";
import {
  type Call,
  completedWith,
  type Failed,
  failedWith,
  type JobCall,
  type JobResult,
  type Listing,
  type Outcome,
  type Place,
  type PlaceCall,
  type QuestionCall,
  type StepJobResult,
  unanswered,
  type WorktreeCall,
} from "../work/calls.js";
import type { Task } from "../work/tasks.js";
import { type GivenAnswer, nameOfAnswer } from "./answers.js";

type RehearsedTask<C = Call> = Pick<Task<C>, "call" | "options" | "answer">;

const IS_A_REHEARSAL = "This is a rehearsal.";
const PLACEHOLDER = /^\[.*\]$/;
const LOG_PATH = "[rehearsed log]";

/** The failure of a call whose given answer it could never have had. It throws in both dialects. */
export function misfit({ key, value }: GivenAnswer, problem: string): Failed {
  const advice = Array.isArray(value)
    ? ' For one answer after another, write {"$sequence": [...]}.'
    : value === null
      ? ' For a failure, write {"$fail": "the reason"}.'
      : "";
  return failedWith("schema", `${nameOfAnswer(key)} does not fit: ${problem}.${advice}`);
}

/** The call's `timeoutMs`, if its answer would come later than that. */
function exceededTimeout({ options: { timeoutMs }, answer }: RehearsedTask): number | undefined {
  return timeoutMs !== undefined && (answer?.afterMs ?? 0) > timeoutMs ? timeoutMs : undefined;
}

/** How long the call takes on the rehearsal's clock, if it takes any time. */
export function delayOf(task: RehearsedTask): number | undefined {
  return task.call.kind === "timer" ? task.call.ms : (exceededTimeout(task) ?? task.answer?.afterMs);
}

/** The failure that the answer asks for, with `$fail` or by coming too late. */
export function givenFailure(task: RehearsedTask): Failed | undefined {
  const timeoutMs = exceededTimeout(task);
  const late =
    timeoutMs === undefined ? undefined : `The ${task.call.kind} timed out after ${formatDuration(timeoutMs)}.`;
  const error = late ?? task.answer?.failure;
  return error === undefined ? undefined : failedWith("error", error);
}

/** Only a pinned check can exit with 0 and not be `ok`. */
function readJobResult(value: Json, isCheck: boolean): JobResult | undefined {
  if (!isRecord(value)) return undefined;
  const { ok: claimed, exitCode = claimed === false ? 1 : 0, output = "", ...rest } = value;
  const ok = claimed ?? exitCode === 0;
  if (typeof exitCode !== "number" || typeof output !== "string" || typeof ok !== "boolean") return undefined;
  const isExitCode = Number.isInteger(exitCode) && exitCode >= 0 && exitCode <= 255;
  const isPossible = ok === (exitCode === 0) || (isCheck && !ok);
  return isExitCode && isPossible && Object.keys(rest).length === 0
    ? { ok, exitCode, output, logPath: LOG_PATH }
    : undefined;
}

/** A step that cannot be run leaves its proof undecided, and is no failure of the run. */
function stepNotRun(error: string): Outcome {
  return completedWith({ exitCode: null, output: "", durationMs: 0, error } satisfies StepJobResult);
}

export function rehearseJob(task: RehearsedTask<JobCall>): Outcome {
  const { call, options, answer } = task;
  const failure = givenFailure(task);
  if (failure && call.scratch) return stepNotRun(failure.error);
  if (failure) {
    const logPath = exceededTimeout(task) === undefined ? null : LOG_PATH;
    return { ...failure, json: JSON.stringify({ ok: false, exitCode: null, output: "", logPath } satisfies JobResult) };
  }
  if (answer?.value === undefined) {
    if (call.scratch) return stepNotRun(IS_A_REHEARSAL);
    const output = `[rehearsed output of: ${headline(call.command, 60)}]`;
    return completedWith({ ok: true, exitCode: 0, output, logPath: null } satisfies JobResult);
  }
  const result = readJobResult(answer.value, options.check !== undefined);
  if (!result) return misfit(answer, 'a job gives {"exitCode": <0 to 255>, "output": <text>}');
  const { exitCode, output } = result;
  if (call.scratch) return completedWith({ exitCode, output, durationMs: 0 } satisfies StepJobResult);
  if (exitCode === 0 || !call.mustPass) return completedWith(result);
  const error = `The command exited with ${exitCode}: ${headline(output, 300)}`;
  return { ...failedWith("error", error), json: JSON.stringify(result) };
}

function rehearseQuestion(task: RehearsedTask<QuestionCall>): Outcome {
  const { call, answer } = task;
  const { choices, fallback } = call;
  const timeoutMs = exceededTimeout(task);
  if (timeoutMs !== undefined) return unanswered(call, `Nobody answered within ${formatDuration(timeoutMs)}.`);
  if (answer?.value === undefined)
    return givenFailure(task) ?? completedWith(fallback ?? choices?.[0] ?? "[rehearsed answer]");
  if (typeof answer.value !== "string") return misfit(answer, "a person's answer is text");
  if (choices && !choices.includes(answer.value)) return misfit(answer, `the choices are ${someOf(choices, 20)}`);
  return completedWith(answer.value);
}

function rehearseWorktreeStep({ action }: WorktreeCall, answer?: GivenAnswer): Outcome | undefined {
  const merged = completedWith({ ok: true, branch: "[rehearsed branch]" });
  if (answer?.value === undefined)
    return { create: undefined, diff: completedWith("[rehearsed diff]"), merge: merged }[action];
  const { value } = answer;
  if (action === "create") return onlyFails(answer);
  if (action === "diff") return typeof value === "string" ? completedWith(value) : misfit(answer, "a diff is text");
  const { ok, conflicts, ...rest } = isRecord(value) ? value : {};
  const hasOnlyThose = Object.keys(rest).length === 0;
  if (hasOnlyThose && ok === true && conflicts === undefined) return merged;
  if (hasOnlyThose && ok === false && isTextList(conflicts)) return completedWith({ ok, conflicts });
  return misfit(answer, 'a merge gives {"ok": true}, or {"ok": false, "conflicts": [<path>]}');
}

function rehearsePlace(call: PlaceCall, answer?: GivenAnswer): Outcome | undefined {
  const place: Place = { call, path: call.path, fingerprint: fingerprintOf(call, call.path) };
  if (answer?.value === undefined) {
    const isPlaceholder = [call.path, call.quote ?? ""].some((text) => PLACEHOLDER.test(text));
    return isPlaceholder ? completedWith({ ...place, unchecked: IS_A_REHEARSAL }) : undefined;
  }
  if (typeof answer.value !== "boolean") return misfit(answer, "a finding's place is there (true) or not (false)");
  const found = answer.value ? { line: call.line, endLine: call.line } : { missing: `It is not in ${call.path}.` };
  return completedWith({ ...place, ...found });
}

function givenListing(path: string, answer: GivenAnswer): Outcome {
  const isFile = (file: unknown): file is Listing["files"][number] =>
    isRecord(file) && typeof file["path"] === "string" && typeof file["bytes"] === "number";
  const files =
    Array.isArray(answer.value) &&
    answer.value.map((file) => (typeof file === "string" ? { path: file, bytes: 0 } : file));
  if (!files || !files.every(isFile))
    return misfit({ key: answer.key }, 'listFiles() gives a list of paths, or of {"path": <text>, "bytes": <number>}');
  return completedWith({ path, files: files.sort((a, b) => (a.path < b.path ? -1 : 1)) } satisfies Listing);
}

function onlyFails(answer: GivenAnswer): Failed {
  return misfit({ key: answer.key }, 'this call takes no result, only a failure: {"$fail": "the reason"}');
}

/**
 * The outcome of a call that is neither an agent nor a job. Without one, the call is carried out as in a real run,
 * which changes none of the project's files.
 */
export function rehearseCall(task: RehearsedTask): Outcome | undefined {
  const { call, answer } = task;
  if (call.kind === "agent" || call.kind === "job") return undefined;
  if (call.kind === "timer") return completedWith(null);
  if (call.kind === "question") return rehearseQuestion({ ...task, call });
  const failure = givenFailure(task);
  if (failure) return failure;
  if (call.kind === "worktree") return rehearseWorktreeStep(call, answer);
  if (call.kind === "place") return rehearsePlace(call, answer);
  if (answer?.value === undefined) return call.kind === "pin" ? completedWith("") : undefined;
  if (call.kind === "listing") return givenListing(call.path, answer);
  if (call.kind !== "test-command") return onlyFails(answer);
  const isCommand = answer.value === null || typeof answer.value === "string";
  return isCommand ? completedWith(answer.value) : misfit(answer, "the test command is text, or null if there is none");
}
