import { createReadStream, readFileSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { plural } from "../../protocol/text.js";
import { IMAGE_FILE, readImage } from "./image.js";
import { defineReader, isStatusLine, limit, pathParameter, requireKind } from "./tool.js";

/** A stream costs more than reading this much at once. */
const SMALL_BYTES = 64 * 1024;

/** A file's lines, in constant memory: a line that spans chunks may be truncated to `maxChars`. */
async function* linesOf(path: string, maxChars: number, signal: AbortSignal): AsyncGenerator<string[]> {
  let rest = "";
  const { size } = statSync(path);
  const chunks: AsyncIterable<string> | string[] =
    size > 0 && size <= SMALL_BYTES
      ? [readFileSync(path, "utf8")]
      : createReadStream(path, { encoding: "utf8", signal });
  for await (const chunk of chunks) {
    const lines = (rest + chunk).split("\n");
    rest = (lines.pop() ?? "").slice(0, maxChars);
    yield lines;
  }
  if (rest !== "") yield [rest];
}

export const readFile = defineReader({
  description:
    "Reads a text file. Each line comes after its number and a tab, which are not part of the file. It also shows PNG, JPEG, GIF and WebP images.",
  parameters: z.object({
    path: pathParameter,
    start_line: z.number().min(0).describe("The first line to read, counting from 1.").optional(),
    end_line: z.number().min(1).describe("The last line to read.").optional(),
    limit: z.number().min(1).describe("How many lines to read, in place of end_line.").optional(),
    max_chars: limit(24_000, 120_000, "How much to read."),
  }),
  aliases: { file_path: "path", offset: "start_line" },
  async run({ path, start_line: start = 1, end_line, limit: count = Infinity, max_chars: maxChars }, context) {
    const { guard, control } = context;
    const end = end_line ?? Math.max(start, 1) + count - 1;
    const real = guard.checkRead(path);
    context.recordRead?.(real);
    requireKind(real, path, "file");
    if (IMAGE_FILE.test(real)) return readImage(real, path, context);
    if (end < start) throw new Error("end_line comes before start_line.");
    let text = "";
    let number = 0;
    for await (const lines of linesOf(real, maxChars, control.signal)) {
      for (const line of lines) {
        if (++number < start) continue;
        if (number > end) return text;
        if (line.includes("\0")) throw new Error(`${path} is not a UTF-8 text file.`);
        const numbered = `${number}\t${line.replace(/^\uFEFF|\r$/g, "")}\n`;
        if (text.length + numbered.length <= maxChars) text += numbered;
        else if (text !== "") return `${text}[Cut at ${maxChars} characters. Read on with start_line=${number}.]`;
        else
          return `${numbered.slice(0, maxChars)}\n[Line ${number} was cut. Raise max_chars, or read on with start_line=${number + 1}.]`;
      }
    }
    return text || `[Nothing to show: ${path} has ${plural(number, "line")}.]`;
  },
});

export const listDirectory = defineReader({
  description: "Lists one directory. The names of directories end in a slash.",
  parameters: z.object({
    path: pathParameter.optional(),
    max_entries: limit(200, 1000, "How many entries to list."),
    include_hidden: z.boolean().describe("Also list names that start with a dot.").optional(),
  }),
  pathOfLine: (line, { path = "." }) => (isStatusLine(line) ? undefined : join(path, line)),
  async run({ path = ".", max_entries: maxEntries, include_hidden: includeHidden }, { guard }) {
    const real = guard.checkRead(path);
    requireKind(real, path, "directory");
    const names = (await readdir(real, { withFileTypes: true }))
      .filter(({ name }) => (includeHidden || !name.startsWith(".")) && !guard.limits.readDenial(join(real, name)))
      .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
      .sort();
    const more = names.length - maxEntries;
    const truncationNote = more > 0 ? [`[Cut: ${more} more. Raise max_entries, or use find_files.]`] : [];
    return [...names.slice(0, maxEntries), ...truncationNote].join("\n") || "[The directory is empty.]";
  },
});
