import { stripVTControlCharacters } from "node:util";
import { excerpt } from "../../protocol/text.js";
import type { Section } from "../../protocol/wording/transcript.js";
import type { Transcript } from "../api.js";

/** A browser takes seconds to lay out a longer text. */
const TEXT_CHARS = 200_000;

/** The length to which the longest texts must be cut, for all of them to fit in `room`. */
function maxTextLength(lengths: number[], room: number): number {
  let left = room;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return Math.max(200, share);
    left -= length;
  }
  return Infinity;
}

/** A program's output without its colours, and with each redrawing of a line on a line of its own. */
export function plainOutput(text: string): string {
  return stripVTControlCharacters(text).replace(/\r\n?/g, "\n");
}

/** Cuts the texts of the steps so that together they have about `room` characters at most. */
export function fitSteps(sections: Section[], room = Infinity): Transcript {
  const lengths = sections.flatMap(({ parts }) => parts.map(({ text }) => text.length));
  const limit = Math.min(TEXT_CHARS, maxTextLength(lengths, room));
  const steps = sections.map((section) => {
    const isOutput = section.kind === "output" || section.callId !== undefined;
    const fit = (text: string): string => (isOutput ? plainOutput(excerpt(text, limit)) : excerpt(text, limit));
    return { ...section, parts: section.parts.map((part) => ({ ...part, text: fit(part.text) })) };
  });
  return { steps, isCut: lengths.some((length) => length > limit) };
}
