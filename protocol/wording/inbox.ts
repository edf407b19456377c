import type { InboxItem } from "../runs/control.js";
import { headline } from "../text.js";
import { localTime } from "./format.js";

/** A question's default and time limit as a line, or nothing if it has neither. */
export function questionTerms({ default: fallback, deadline }: InboxItem): string[] {
  const value = fallback === undefined ? undefined : headline(JSON.stringify(fallback), 200);
  if (deadline === undefined) return value === undefined ? [] : [`The default is ${value}. There is no time limit.`];
  const outcome = value === undefined ? "the question fails" : `the script gets the default, ${value}`;
  return [`With no answer by ${localTime(deadline)}, ${outcome}.`];
}
