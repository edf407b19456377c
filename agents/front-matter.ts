import matter from "gray-matter";
import { parse as parseYaml } from "yaml";
import { UsageError } from "../protocol/errors.js";
import { isRecord } from "../protocol/json.js";

/** Keys that role files really use. In front matter that is not YAML, any other `word:` is part of a value. */
const KNOWN_KEY =
  /^(name|description|tools|allowed-?tools|disallowed-?tools|model|effort|max-?turns|color|permission-?mode|skills|memory|hooks|mcp-?servers|background|isolation|category|version|author|tags)\s*:(.*)$/is;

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
    blocks.push(KNOWN_KEY.test(line) ? line : `${blocks.pop() ?? ""}\n${line}`);
  }
  const fields: Record<string, unknown> = {};
  for (const block of blocks) {
    const [, key, rest = ""] = KNOWN_KEY.exec(block) ?? [];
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

/** Splits a Markdown file into its front matter and body. Nothing in it is evaluated. */
export function readFrontMatter(text: string): { fields: Record<string, unknown>; body: string } {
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
  const { data, content } = matter(source, { engines: { yaml: parseFields } });
  return { fields: data, body: content.trim() };
}
