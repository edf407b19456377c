// Reads a role's front matter so that a near miss in a key that takes power away still holds, and is warned of.
import { parse as parseYaml } from "yaml";
import { foldKey, nearMiss } from "../project/config/near-miss.js";

const LIMITING_KEYS = [
  "tools",
  "allowedTools",
  "disallowedTools",
  "permissionMode",
  "isolation",
  "maxTurns",
  "hooks",
  "readOnly",
];
const OTHER_SPELLINGS = /^(deny|denied|blocked|forbidden|excluded?|disabled?)tools$/;

/** A limiting key on a line that was read as part of another key's text, with the items of its list. */
const STRAY_KEY =
  /^[ \t]*((?:(?:dis)?allowed.?)?tools|permission.?mode|isolation|max.?turns)[ \t]*[:：=](.*(?:\n[ \t]*- .*)*)/gim;

/** Whether the line is in a table of its own, such as `metadata`, and not just indented too far. */
function isNested(header: string, at: number): boolean {
  const parent = header
    .slice(0, at)
    .split("\n")
    .findLast((line) => /^\S/.test(line));
  return /^[ \t]/.test(header.slice(at)) && /^(?!description)[\w-]+:\s*$/i.test(parent ?? "");
}

function valueOf(text: string): unknown {
  try {
    return parseYaml(text.replaceAll("\t", "  "), { logLevel: "error" });
  } catch {
    return text.trim();
  }
}

/** The fields by their keys, in lower case and without hyphens. `header` is the text that they were read from. */
export function roleFields(fields: Record<string, unknown>, header: string, warnings: string[]): Map<string, unknown> {
  const byKey = new Map(Object.entries(fields).map(([key, value]) => [foldKey(key), value]));
  for (const [key, value] of Object.entries(fields)) {
    if (LIMITING_KEYS.some((known) => foldKey(known) === foldKey(key))) continue;
    const meant = OTHER_SPELLINGS.test(foldKey(key)) ? "disallowedTools" : nearMiss(key, LIMITING_KEYS);
    if (meant === undefined) continue;
    const isTaken = byKey.has(foldKey(meant));
    warnings.push(`"${key}" ${isTaken ? "has no effect beside" : "is taken for"} ${meant}. Correct it.`);
    if (!isTaken) byKey.set(foldKey(meant), value);
  }
  for (const { 1: key = "", 2: text = "", index } of header.matchAll(STRAY_KEY)) {
    if (byKey.has(foldKey(key)) || isNested(header, index)) continue;
    warnings.push(`"${key}" is taken for a key. Put it at the start of its line, with a colon after it.`);
    byKey.set(foldKey(key), valueOf(text));
  }
  return byKey;
}

export function looksLikeLimit(key: string): boolean {
  return OTHER_SPELLINGS.test(foldKey(key)) || nearMiss(key, LIMITING_KEYS) !== undefined;
}
