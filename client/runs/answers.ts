import { statSync } from "node:fs";
import { resolve } from "node:path";
import { type ObjectExpression, parseExpressionAt } from "acorn";
import { isFile, readUserText } from "../../project/system/files.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { JsonObject } from "../../protocol/json.js";
import { checkAnswers, nameOfAnswer } from "../../protocol/rehearsal/answers.js";

const MAX_BYTES = 16 * 1024 * 1024;

/** `JSON.parse` keeps only the last of two equal keys, and the first would be lost without a word. */
function refuseRepeatedKeys(text: string): void {
  const keys = new Set<string>();
  for (const property of (parseExpressionAt(text, 0, { ecmaVersion: "latest" }) as ObjectExpression).properties) {
    const key = property.type === "Property" && property.key.type === "Literal" ? String(property.key.value) : "";
    if (keys.has(key))
      throw new UsageError(`${nameOfAnswer(key)} is given twice. For one after the other, write {"$sequence": [...]}.`);
    keys.add(key);
  }
}

/** Reads the file of `--answers`. */
export function readAnswersFile(cwd: string, path: string): JsonObject {
  const file = resolve(cwd, path);
  if (isFile(file) && statSync(file).size > MAX_BYTES)
    throw new UsageError(`${path} is larger than 16 MiB, the limit for answers. Give many calls one, with a pattern.`);
  const text = readUserText(file);
  try {
    const answers = JSON.parse(text) as JsonObject;
    checkAnswers(answers);
    refuseRepeatedKeys(text);
    return answers;
  } catch (error) {
    throw new UsageError(`${path}${error instanceof UsageError ? "" : " is not valid JSON"}: ${messageOf(error)}`);
  }
}
