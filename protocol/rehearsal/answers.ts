// The format of a rehearsal's answers, which docs/testing.md describes.
import { UsageError } from "../errors.js";
import { isRecord, type Json } from "../json.js";
import { headline } from "../text.js";

/** Results by the label of a call, or by a pattern of labels. Only a test's may hold functions. */
export type Answers = Record<string, unknown>;

/** Where among the answers a call's own is. `position` counts the earlier calls that had the same key. */
export interface AnswerPlace {
  key: string;
  position: number;
}

/** What the answers say about one call. With neither `value` nor `failure`, the call gets its placeholder. */
export interface GivenAnswer {
  key: string;
  value?: Json;
  failure?: string;
  /** How long the call takes on the rehearsal's clock. */
  afterMs?: number;
}

const DIRECTIVES = ["$sequence", "$answer", "$fail", "$afterMs"];

function isDirective(given: unknown): given is Record<string, unknown> {
  return isRecord(given) && Object.keys(given).some((name) => name.startsWith("$"));
}

export function nameOfAnswer(key: string): string {
  return `The answer for "${headline(key, 200)}"`;
}

function refuse(key: string, problem: string): never {
  throw new UsageError(`${nameOfAnswer(key)} ${problem}`);
}

/** An entry's answers in order. A plain entry has one. */
export function sequenceOf(key: string, entry: unknown): unknown[] {
  if (!isDirective(entry) || !("$sequence" in entry)) return [entry];
  const { $sequence: items, ...rest } = entry;
  if (!Array.isArray(items) || items.length === 0) refuse(key, "needs a list of at least one answer in $sequence.");
  if (Object.keys(rest).length > 0) refuse(key, "has other keys beside $sequence. Move them into its items.");
  return items;
}

/** Reads one answer of a sequence. Throws a `UsageError` if it misuses a key that begins with `$`. */
export function readAnswer(key: string, given: unknown): GivenAnswer {
  if (!isDirective(given)) return { key, value: given as Json | undefined };
  const { $answer: value, $fail: failure, $afterMs: afterMs, ...rest } = given;
  const [other] = Object.keys(rest);
  if (other === "$sequence") refuse(key, "has a $sequence where a single answer belongs.");
  if (other !== undefined) {
    const advice = `To give such an object as it is, write {"$answer": {...}}.`;
    refuse(key, `has the key "${headline(other, 60)}", which is none of ${DIRECTIVES.join(", ")}. ${advice}`);
  }
  if (failure !== undefined && (typeof failure !== "string" || failure.trim() === ""))
    refuse(key, 'needs the reason as text: {"$fail": "It went wrong."}');
  if (failure !== undefined && value !== undefined) refuse(key, "has both $answer and $fail. Give one of them.");
  if (afterMs !== undefined && (typeof afterMs !== "number" || !Number.isFinite(afterMs) || afterMs < 0))
    refuse(key, "needs a number of milliseconds, 0 or more, in $afterMs.");
  return { key, value: value as Json | undefined, failure, afterMs };
}

/** Refuses what is wrong whatever the script asks. Whether an answer fits its call shows only when that is made. */
export function checkAnswers(answers: unknown, { allowsFunctions = false } = {}): void {
  if (!isRecord(answers) || Symbol.iterator in answers)
    throw new UsageError('The answers must be an object from labels to results, such as {"scan": "Nothing found."}.');
  for (const [key, entry] of Object.entries(answers)) {
    for (const item of sequenceOf(key, entry)) {
      if (typeof item === "function" && !allowsFunctions)
        refuse(key, "is a function, which only stepflow/testing can call. Give JSON.");
      readAnswer(key, item);
    }
  }
}
