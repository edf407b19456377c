import { expect } from "vitest";

/** The expected value of a list of texts. A string must be equal, and a pattern must match. */
export const matching = (...patterns) =>
  patterns.map((pattern) => (typeof pattern === "string" ? pattern : expect.stringMatching(pattern)));
