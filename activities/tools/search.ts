import { existsSync, statSync } from "node:fs";
import { relative, resolve } from "node:path";
import picomatch from "picomatch";
import * as z from "zod";
import { displayPath } from "../../project/paths.js";
import { filesIn, ripgrep } from "../../project/system/ripgrep.js";
import { defineReader, isStatusLine, limit, pathParameter, type ReadContext, requireKind } from "./tool.js";

const MAX_OUTPUT_CHARS = 120_000;

/**
 * A glob is tried from the searched folder and from the working directory, and one without a slash fits at any depth.
 * It is not given to ripgrep, which would let it bring ignored files back.
 */
function globFilter(glob: string, root: string, { guard }: ReadContext): (path: string) => boolean {
  const fits = picomatch(glob.replace(/^\.\//, ""), { dot: true, basename: !glob.includes("/") });
  return (path) =>
    [relative(root, path), relative(guard.workspace, path), ...(glob.startsWith("/") ? [path] : [])].some(
      (form) => form !== "" && fits(form),
    );
}

export const findFiles = defineReader({
  description: "Finds files by a glob, such as `*.test.ts` or `src/**/index.*`. Files that git ignores are left out.",
  parameters: z.object({
    pattern: z.string().min(1),
    path: pathParameter.optional(),
    max_results: limit(100, 1000, "How many files to list."),
  }),
  pathOfLine: (line) => (isStatusLine(line) ? undefined : line),
  async run({ pattern, path = ".", max_results: maxResults }, context) {
    const root = context.guard.checkRead(path);
    requireKind(root, path, "directory");
    const fits = globFilter(pattern, root, context);
    const found: string[] = [];
    for await (const file of filesIn(root, context.control.signal)) {
      if (!fits(file) || !context.guard.mayShow(file)) continue;
      if (found.length === maxResults)
        return `${found.join("\n")}\n[Cut: there are more. Raise max_results, or narrow the pattern.]`;
      found.push(displayPath(context.guard.workspace, file));
    }
    return found.join("\n") || "[No file matches.]";
  },
});

export const searchFiles = defineReader({
  description:
    "Searches the contents of files for a regular expression, and gives `path:line:text`. Files that git ignores are left out.",
  parameters: z.object({
    pattern: z.string().min(1),
    path: pathParameter.optional(),
    glob: z.string().describe("Search only the files that fit this glob.").optional(),
    ignore_case: z.boolean().optional(),
    context_lines: z.number().min(0).describe("Lines to show around each match, at most 20.").optional(),
    max_results: limit(100, 500, "How many matches to show."),
  }),
  aliases: { "-i": "ignore_case", "-C": "context_lines", context: "context_lines", head_limit: "max_results" },
  pathOfLine(line, _input, cwd) {
    // A name such as 2024-01-notes.md can itself hold what looks like a line number.
    const names = [...line.matchAll(/([:-])(?=\d+\1)/g)].map(({ index }) => line.slice(0, index));
    return names.find((name) => existsSync(resolve(cwd, name))) ?? /^(.*?):\d+:/.exec(line)?.[1] ?? names[0];
  },
  async run({ pattern, path = ".", glob, ignore_case, context_lines: around = 0, max_results: maxResults }, context) {
    const root = context.guard.checkRead(path);
    requireKind(root, path, "file or directory");
    const fits = glob && statSync(root).isDirectory() ? globFilter(glob, root, context) : () => true;
    const layout = [
      "--null",
      "--with-filename",
      "--line-number",
      "--crlf",
      "--max-columns=400",
      "--max-columns-preview",
      ignore_case ? "--ignore-case" : "--case-sensitive",
    ];
    let output = "";
    let matches = 0;
    for await (const line of ripgrep(
      [...layout, `--context=${Math.min(Math.floor(around), 20)}`, `--regexp=${pattern}`],
      root,
      context.control.signal,
    )) {
      const [, file, number, mark, content] = /^(.*?)\0(\d+)([:-])(.*)$/s.exec(line) ?? [];
      if (file === undefined || !fits(file) || (file !== root && !context.guard.mayShow(file))) continue;
      if ((mark === ":" && ++matches > maxResults) || output.length > MAX_OUTPUT_CHARS) {
        return `${output}[Cut: there are more matches. Raise max_results, or narrow the search.]`;
      }
      output += `${displayPath(context.guard.workspace, resolve(file))}${mark}${number}${mark}${content}\n`;
    }
    return output || "[No match.]";
  },
});
