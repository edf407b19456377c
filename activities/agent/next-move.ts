import type { Json } from "../../protocol/json.js";
import { plural } from "../../protocol/text.js";
import type { Failed } from "../../protocol/work/calls.js";
import {
  type NoteReason,
  type Reply,
  type TranscriptEntry,
  textOf,
  toolCallsOf,
} from "../../protocol/work/transcript.js";
import type { Conclusion } from "../tasks/task.js";
import { ANSWER_TOOL, type AnswerSchema, type Verdict } from "./schema.js";

export interface Rules {
  maxSteps: number;
  schema?: AnswerSchema;
  /** Attempts at an answer that fits the schema. */
  attempts: number;
  /** Without it, such an answer is the text of the last reply. */
  hasAnswerTool: boolean;
}

export type Move =
  | { kind: "ask"; withTools: boolean }
  | { kind: "tell"; reason: NoteReason; text: string }
  | { kind: "finish"; result: Conclusion };

const NOTES = {
  continue: "Your reply was cut off at the output limit. Go on from exactly where it stopped.",
  empty: "Your reply was empty. Go on with the task, or give your final answer.",
  "step-limit":
    "You have used all of your steps, and can do no more work. Give your answer now from what you have so far, and say what is unfinished.",
};

export function repairText({ hasAnswerTool }: Rules, problem: string): string {
  const remedy = hasAnswerTool
    ? `Call ${ANSWER_TOOL} with a corrected answer.`
    : "Reply with the corrected JSON alone.";
  return `Your answer does not fit the required schema: ${problem}. ${remedy}`;
}

function told(stint: TranscriptEntry[], reason: NoteReason): number {
  return stint.filter((entry) => entry.kind === "note" && entry.reason === reason).length;
}

function rejectedAnswers(stint: TranscriptEntry[]): number {
  const byTool = stint.filter((entry) => entry.kind === "tool" && entry.name === ANSWER_TOOL && entry.isError);
  return told(stint, "repair") + byTool.length;
}

/** The last reply's text, joined to the pieces before it that the output limit cut off. */
function finalText(stint: TranscriptEntry[]): string {
  const start = stint.findLastIndex(
    (entry) => entry.kind !== "reply" && !(entry.kind === "note" && entry.reason === "continue"),
  );
  return stint
    .slice(start + 1)
    .map((entry) => (entry.kind === "reply" ? textOf(entry) : ""))
    .join("");
}

function fail(cause: Failed["cause"], error: string): Move {
  return { kind: "finish", result: { kind: "failed", cause, error } };
}

function complete(stint: TranscriptEntry[], rules: Rules, value: Json): Move {
  const partial = `The agent reached its limit of ${plural(rules.maxSteps, "step")}, so its report is partial.`;
  return {
    kind: "finish",
    result: {
      kind: "completed",
      json: JSON.stringify(value),
      repaired: (rules.schema && rejectedAnswers(stint) > 0) || undefined,
      partial: told(stint, "step-limit") > 0 ? partial : undefined,
    },
  };
}

function giveUp(rules: Rules, problem: string): Move {
  return fail(
    "schema",
    `No answer fitted the schema in ${plural(rules.attempts, "attempt")}. In the last, ${problem}.`,
  );
}

function afterText(stint: TranscriptEntry[], reply: Reply, rules: Rules): Move {
  const isLastStep = told(stint, "step-limit") > 0;
  if (reply.finish === "refused") return fail("error", "The model's provider refused to answer.");
  if (reply.finish === "length" && !isLastStep) return { kind: "tell", reason: "continue", text: NOTES.continue };
  const text = finalText(stint);
  if (rules.schema) {
    const verdict = rules.schema.checkText(text);
    if (verdict.problem === undefined) return complete(stint, rules, verdict.value);
    if (rejectedAnswers(stint) + 1 >= rules.attempts) return giveUp(rules, verdict.problem);
    return { kind: "tell", reason: "repair", text: repairText(rules, verdict.problem) };
  }
  if (text.trim() !== "") return complete(stint, rules, text);
  if (isLastStep || told(stint, "empty") > 0) return fail("error", "The model ended without giving an answer.");
  return { kind: "tell", reason: "empty", text: NOTES.empty };
}

function afterTools(stint: TranscriptEntry[], reply: Reply, rules: Rules): Move | undefined {
  const { schema } = rules;
  const answers = toolCallsOf(reply).filter(({ name }) => name === ANSWER_TOOL);
  const verdicts: Verdict[] = schema ? answers.map(({ input }) => schema.checkToolInput(input)) : [];
  const verdict = verdicts.findLast(({ problem }) => problem === undefined) ?? verdicts.at(-1);
  if (verdict?.problem !== undefined)
    return rejectedAnswers(stint) >= rules.attempts ? giveUp(rules, verdict.problem) : undefined;
  if (verdict) return complete(stint, rules, verdict.value);
  if (told(stint, "step-limit") === 0) return undefined;
  return fail("error", `The agent reached its limit of ${plural(rules.maxSteps, "step")}, and gave no report.`);
}

/** What an agent does next, once every tool call has its result. */
export function nextMove(entries: TranscriptEntry[], rules: Rules): Move {
  const stint = entries.filter(({ kind }) => kind === "reply" || kind === "tool" || kind === "note");
  const replies = stint.filter((entry) => entry.kind === "reply");
  const reply = replies.at(-1);
  const last = stint.at(-1);
  const verdict =
    last?.kind === "reply"
      ? afterText(stint, last, rules)
      : last?.kind === "tool" && reply && afterTools(stint, reply, rules);
  if (verdict) return verdict;
  if (told(stint, "step-limit") > 0) return { kind: "ask", withTools: false };
  const isRepair = last?.kind === "note" && last.reason === "repair";
  if (replies.length < rules.maxSteps || isRepair) return { kind: "ask", withTools: true };
  return { kind: "tell", reason: "step-limit", text: NOTES["step-limit"] };
}
