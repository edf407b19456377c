import { resolve } from "node:path";
import { setTrusted } from "../project/config/trust.js";
import { projectRoot } from "../project/paths.js";
import { readUserText } from "../project/system/files.js";
import { type Json, tryParseJson } from "../protocol/json.js";

export { loadRoles } from "../agents/roles.js";

/** Lets the project's own config set providers and permissions, or takes that back. Gives the project's root. */
export async function trustProject(cwd: string, trusted: boolean): Promise<string> {
  const root = projectRoot(cwd);
  await setTrusted(root, trusted);
  return root;
}

/** JSON if it parses, and else the text itself. */
export function parseArgs(text: string): Json {
  const value = tryParseJson(text);
  return value === undefined ? text : value;
}

export function readArgsFile(cwd: string, path: string): Json {
  return parseArgs(readUserText(resolve(cwd, path)).replace(/\n+$/, ""));
}
