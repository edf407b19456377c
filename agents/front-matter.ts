import matter from "gray-matter";
import { parse as parseYaml } from "yaml";
import { UsageError } from "../protocol/errors.js";
import { isRecord } from "../protocol/json.js";
import { looksLikeLimit } from "./role-fields.js";

/** Keys that roles, skills and rules really use. In front matter that is not YAML, any other `word:` is part of a value. */
const KNOWN_KEY =
  /^(name|description|tools|allowed-?tools|disallowed-?tools|model|effort|max-?turns|color|permission-?mode|skills|memory|hooks|mcp-?servers|background|isolation|transport|a2a|category|version|author|tags|argument-hint|arguments|when.to.use|disable-model-invocation|user-invocable|license|metadata|paths)$/i;

function splitKey(block: string): { key: string; rest: string } | undefined {
  const [, key, rest = ""] = /^([\w-]+)\s*:(.*)$/s.exec(block) ?? [];
  return key !== undefined && (KNOWN_KEY.test(key) || looksLikeLimit(key)) ? { key, rest } : undefined;
}

function tryYaml(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = parseYaml(text, { logLevel: "error" });
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Parses each known key separately, so that one value that is invalid YAML does not affect the others. */
function parseByKey(text: string): Record<string, unknown> {
  const blocks: string[] = [];
  for (const line of text.split("\n")) {
    blocks.push(splitKey(line) ? line : `${blocks.pop() ?? ""}\n${line}`);
  }
  const fields: Record<string, unknown> = {};
  for (const block of blocks) {
    const { key, rest = "" } = splitKey(block) ?? {};
    if (key === undefined) continue;
    const parsed = tryYaml(`${key}: ${rest.replace(/^\t+/gm, "  ")}`);
    const isProse = key.toLowerCase() === "description" && Object.keys(parsed ?? {}).length !== 1;
    fields[key] = parsed && !isProse ? parsed[key] : rest.trim();
  }
  return fields;
}

function parseFields(text: string): Record<string, unknown> {
  const fields = tryYaml(text);
  // Example dialogue can happen to be valid YAML, with `user` and `assistant` for keys.
  return fields && !("user" in fields || "assistant" in fields) ? fields : parseByKey(text);
}

interface FrontMatter {
  fields: Record<string, unknown>;
  /** The text that `fields` were read from. */
  header: string;
  body: string;
}

/** Splits a Markdown file into its front matter and body. Nothing in it is evaluated. */
export function readFrontMatter(text: string): FrontMatter {
  const source = text.trimStart();
  const language = /^---(?!-)(.*)/.exec(source)?.[1]?.trim();
  if (language === undefined) {
    throw new UsageError("it has no front matter. A role starts with `---`, then its name and description.");
  }
  // gray-matter would run `---js` front matter as a program.
  if (language !== "" && language !== "yaml") {
    throw new UsageError(
      `its front matter is marked as "${language}". Only YAML is read: start it with \`---\` alone.`,
    );
  }
  const { data, content, matter: header } = matter(source, { engines: { yaml: parseFields } });
  return { fields: data, header, body: content.trim() };
}

export function readOptionalFrontMatter(text: string): FrontMatter {
  return /^\s*---[ \t]*\n[^]*?^---/m.exec(text)?.index === 0
    ? readFrontMatter(text)
    : { fields: {}, header: "", body: text.trim() };
}
