import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { MAX_SCRIPT_BYTES } from "../../protocol/setup/script.js";

const RELATIVE_IMPORT = /\b(?:from|import)\s*["'](\.[^"'\n]*)["']/g;
const HAS_META = /\bexport\s+const\s+meta\b/;
const TEST_FILE = /\.(test|spec)\.\w+$/;

function moduleKey(path: string): string {
  return path.replace(/(\/index)?\.[cm]?[jt]s$/, "");
}

/** A file that cannot be read is left for its loader to report. */
function textOf(path: string): string {
  try {
    return statSync(path).size > MAX_SCRIPT_BYTES ? "" : readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/**
 * Of the files in a folder of scripts, those that are scripts. A file with no `meta` is not one if it is a test or if
 * another imports it. The text is searched and not parsed, since imports of types count too.
 */
export function withoutHelpers(files: string[]): string[] {
  const texts = new Map(files.map((path) => [path, textOf(path)]));
  const imported = new Set(
    [...texts].flatMap(([path, text]) =>
      [...text.matchAll(RELATIVE_IMPORT)].map(([, name = ""]) => moduleKey(resolve(dirname(path), name))),
    ),
  );
  const isHelper = (path: string): boolean => TEST_FILE.test(path) || imported.has(moduleKey(path));
  return files.filter((path) => HAS_META.test(texts.get(path) ?? "") || !isHelper(path));
}
