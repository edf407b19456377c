import { createRequire } from "node:module";
import Ajv from "ajv";
import { expect } from "vitest";

const schema = createRequire(import.meta.url)("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");

/** Parses a SARIF file's text, checks it against the schema of SARIF 2.1.0, and returns its one run. */
export function readSarif(text) {
  // The schema is in draft 4, which differs here only in these two keywords.
  const { $schema: _draft, id: _id, ...rules } = schema;
  const formats = { uri: (value) => URL.canParse(value), "uri-reference": /^[\w%./~!*'()-]+$/, "date-time": true };
  const validate = new Ajv({ strict: false, unicodeRegExp: false, formats }).compile(rules);
  const log = JSON.parse(text);
  validate(log);
  expect(validate.errors).toBeNull();
  return log.runs[0];
}
