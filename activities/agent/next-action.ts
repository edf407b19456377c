import type { Json } from "../../protocol/json.js";
import { headline, plural } from "../../protocol/text.js";
import type { Failed } from "../../protocol/work/calls.js";
import {
  cutCallOf,
  type NoteReason,
  type Reply,
  type TranscriptEntry,
  textOf,
  toolCallsOf,
} from "../../protocol/work/transcript.js";
import type { OutcomeWithoutUsage } from "../tasks/context.js";
import { outputLimitFailure, truncationOf } from "./output-limit.js";
import { REPEATS, repeatedSteps } from "./repetition.js";
import { ANSWER_TOOL, type AnswerSchema, type ValidationResult } from "./schema.js";
import { isToolCallAsText } from "./text-calls.js";

export interface LoopRules {
  maxSteps: number;
  schema?: AnswerSchema;
  /** Attempts at an answer that fits the schema. */
  attempts: number;
  /**
   * The tools that stepflow gives the agent. Empty for a coding CLI or a remote agent, which therefore gives a
   * structured answer as text.
   */
  tools: string[];
  /** An empty reply is an answer. */
  acceptsEmpty?: boolean;
}

export type NextAction =
  | { kind: "ask"; withTools: boolean }
  | { kind: "note"; reason: NoteReason; text: string }
  | { kind: "finish"; result: OutcomeWithoutUsage };

const MAX_TEXT_CALLS = 3;

const NOTES = {
  "output-limit":
    "Your reply reached the output limit before it was of use, and was dropped. Think less, and take the next small step or give your whole answer.",
  "text-call":
    "You wrote a tool call as text, so nothing was run. Make the call through the tool-calling interface. If you meant to quote it, put it in a code block, and explain it below.",
  repetition:
    "You keep making the same call and getting the same result. Do something else, or give your answer and say what blocks you. To wait for something, use one command that waits. If you go on repeating, you will be stopped.",
  continue: "Your reply was cut off at the output limit. Go on from exactly where it stopped.",
  empty: "Your reply was empty. Go on with the task, or give your final answer.",
  "step-limit":
    "You have used all of your steps, and can do no more work. Give your answer now from what you have so far, and say what is unfinished.",
};

export function repairText({ tools }: LoopRules, problem: string): string {
  const remedy = tools.includes(ANSWER_TOOL)
    ? `Call ${ANSWER_TOOL} with a corrected answer.`
    : "Reply with the corrected JSON alone.";
  return `Your answer does not fit the required schema: ${problem}. ${remedy}`;
}

function note(reason: keyof typeof NOTES): NextAction {
  return { kind: "note", reason, text: NOTES[reason] };
}

function countNotes(sinceLastPrompt: TranscriptEntry[], reason: NoteReason): number {
  return sinceLastPrompt.filter((entry) => entry.kind === "note" && entry.reason === reason).length;
}

function rejectedAnswers(sinceLastPrompt: TranscriptEntry[]): number {
  const byTool = sinceLastPrompt.filter(
    (entry) => entry.kind === "tool" && entry.name === ANSWER_TOOL && entry.isError,
  );
  return countNotes(sinceLastPrompt, "repair") + byTool.length;
}

/** The last reply's text, joined to the pieces before it that the output limit cut off. */
function finalText(sinceLastPrompt: TranscriptEntry[]): string {
  const pieces: string[] = [];
  let isContinued = true;
  for (const entry of sinceLastPrompt.toReversed()) {
    if (entry.kind === "reply" && isContinued) {
      pieces.unshift(textOf(entry));
      isContinued = false;
    } else if (entry.kind === "note" && entry.reason === "continue") {
      isContinued = true;
    } else if (entry.kind !== "note" || (entry.reason !== "message" && entry.reason !== "malformed")) {
      break;
    }
  }
  return pieces.join("");
}

function fail(cause: Failed["cause"], error: string): NextAction {
  return { kind: "finish", result: { kind: "failed", cause, error } };
}

function complete(sinceLastPrompt: TranscriptEntry[], rules: LoopRules, value: Json): NextAction {
  const partial = `The agent reached its limit of ${plural(rules.maxSteps, "step")}, so its report is partial.`;
  return {
    kind: "finish",
    result: {
      kind: "completed",
      json: JSON.stringify(value),
      repaired: (rules.schema && rejectedAnswers(sinceLastPrompt) > 0) || undefined,
      partial: countNotes(sinceLastPrompt, "step-limit") > 0 ? partial : undefined,
    },
  };
}

function giveUp(rules: LoopRules, problem: string): NextAction {
  return fail(
    "schema",
    `No answer fitted the schema in ${plural(rules.attempts, "attempt")}. In the last, ${problem}.`,
  );
}

function afterTextCall(sinceLastPrompt: TranscriptEntry[], { model }: Reply): NextAction {
  const sinceRealCall = sinceLastPrompt.slice(sinceLastPrompt.findLastIndex(({ kind }) => kind === "tool") + 1);
  if (countNotes(sinceLastPrompt, "step-limit") > 0)
    return fail("error", "The agent had no steps left, and wrote a tool call in place of its report.");
  if (countNotes(sinceRealCall, "text-call") + 1 < MAX_TEXT_CALLS) return note("text-call");
  return fail(
    "error",
    `${model} wrote its tool call as text ${MAX_TEXT_CALLS} times, so nothing was run. Check that its server has tool calling turned on, with the model's own chat template.`,
  );
}

/** A coding CLI runs its own loop, and does not report its calls fully enough to compare them. */
function checkRepetition(
  sinceLastPrompt: TranscriptEntry[],
  reply: Reply,
  { tools }: LoopRules,
): NextAction | undefined {
  const repeats = tools.length > 0 ? repeatedSteps(sinceLastPrompt) : 0;
  if (repeats < REPEATS.stop) return repeats === REPEATS.warn ? note("repetition") : undefined;
  const calls = toolCallsOf(reply).map(({ name, input }) => `${name} ${input}`);
  return fail(
    "error",
    `The agent kept repeating a call with the same result, and was stopped: ${headline(calls.join(", "), 200)}`,
  );
}

function afterText(sinceLastPrompt: TranscriptEntry[], reply: Reply, rules: LoopRules): NextAction {
  const isLastStep = countNotes(sinceLastPrompt, "step-limit") > 0;
  if (reply.finish === "refused") return fail("error", "The model's provider refused to answer.");
  const truncation = truncationOf(reply);
  if (truncation) return note(truncation === "text" ? "continue" : "output-limit");
  const text = finalText(sinceLastPrompt);
  // An empty reply does not complete an answer that the output limit truncated.
  if (text.trim() !== "" && textOf(reply).trim() === "")
    return countNotes(sinceLastPrompt, "output-limit") > 0
      ? fail("error", "The model did not finish its answer.")
      : note("output-limit");
  const validation = rules.schema?.checkText(text);
  // JSON that fits the schema is an answer, even if it looks like a call.
  const callable = validation && validation.problem === undefined ? [] : rules.tools;
  if (rules.tools.length > 0 && isToolCallAsText(text, callable)) return afterTextCall(sinceLastPrompt, reply);
  if (validation) {
    if (validation.problem === undefined) return complete(sinceLastPrompt, rules, validation.value);
    if (rejectedAnswers(sinceLastPrompt) + 1 >= rules.attempts) return giveUp(rules, validation.problem);
    return { kind: "note", reason: "repair", text: repairText(rules, validation.problem) };
  }
  if (text.trim() !== "" || rules.acceptsEmpty) return complete(sinceLastPrompt, rules, text);
  if (isLastStep || countNotes(sinceLastPrompt, "empty") > 0)
    return fail("error", "The model ended without giving an answer.");
  return note("empty");
}

function afterTools(sinceLastPrompt: TranscriptEntry[], reply: Reply, rules: LoopRules): NextAction | undefined {
  const { schema } = rules;
  const answers = toolCallsOf(reply).filter((call) => call.name === ANSWER_TOOL && call !== cutCallOf(reply));
  const validations: ValidationResult[] = schema ? answers.map(({ input }) => schema.checkToolInput(input)) : [];
  const validation = validations.findLast(({ problem }) => problem === undefined) ?? validations.at(-1);
  if (validation?.problem !== undefined)
    return rejectedAnswers(sinceLastPrompt) >= rules.attempts ? giveUp(rules, validation.problem) : undefined;
  if (validation) return complete(sinceLastPrompt, rules, validation.value);
  if (countNotes(sinceLastPrompt, "step-limit") === 0) return checkRepetition(sinceLastPrompt, reply, rules);
  return fail("error", `The agent reached its limit of ${plural(rules.maxSteps, "step")}, and gave no report.`);
}

/** What an agent does next, once every tool call has its result. */
export function nextAction(entries: TranscriptEntry[], rules: LoopRules): NextAction {
  const sinceLastPrompt = entries.filter(({ kind }) => kind === "reply" || kind === "tool" || kind === "note");
  const replies = sinceLastPrompt.filter((entry) => entry.kind === "reply");
  const reply = replies.at(-1);
  const last = sinceLastPrompt.at(-1);
  if (reply && last?.kind !== "note") {
    const action =
      last === reply ? afterText(sinceLastPrompt, reply, rules) : afterTools(sinceLastPrompt, reply, rules);
    const failure = action?.kind === "finish" ? undefined : outputLimitFailure(sinceLastPrompt, reply);
    if (failure) return fail("error", failure);
    if (action) return action;
  }
  // After a compaction the model cannot see where its answer stopped, so it gives all of it again.
  if (last?.kind === "note" && last.reason === "continue" && entries.at(-1)?.kind === "compaction")
    return note("output-limit");
  if (countNotes(sinceLastPrompt, "step-limit") > 0) return { kind: "ask", withTools: false };
  const isAnswering = last?.kind === "note" && (last.reason === "repair" || last.reason === "continue");
  if (replies.length < rules.maxSteps || isAnswering) return { kind: "ask", withTools: true };
  return note("step-limit");
}
