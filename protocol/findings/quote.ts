import { digest } from "../digest.js";
import { escapeRegExp } from "../text.js";
import type { PlaceCall } from "../work/calls.js";

export const MAX_QUOTE_CHARS = 10_000;

export interface QuoteMatch {
  start: number;
  end: number;
  /** Counted from 1. */
  line: number;
  endLine: number;
}

function countLineBreaks(text: string): number {
  return text.split("\n").length - 1;
}

/**
 * Finds the occurrence of `quote` that is nearest to the line `near`. Any run of white space matches any other, and white
 * space around the quote is left out.
 */
export function findQuote(text: string, quote: string, near = 1): QuoteMatch | undefined {
  if (quote.trim() === "") return undefined;
  const pattern = new RegExp(quote.trim().split(/\s+/).map(escapeRegExp).join("\\s+"), "g");
  const distance = ({ line, endLine }: QuoteMatch): number => Math.max(line - near, near - endLine, 0);
  let best: QuoteMatch | undefined;
  let [line, counted] = [1, 0];
  for (const { index: start, 0: found } of text.matchAll(pattern)) {
    line += countLineBreaks(text.slice(counted, start));
    counted = start;
    const match = { start, end: start + found.length, line, endLine: line + countLineBreaks(found) };
    if (!best || distance(match) < distance(best)) best = match;
    if (line >= near) break;
  }
  return best;
}

/** `anchor` tells the place from the others in its file. */
export function fingerprintOf({ rule, quote = "" }: PlaceCall, path: string, anchor = quote): string {
  return digest(JSON.stringify([rule, path, anchor]));
}
