import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import * as z from "zod";
import { escapeRegExp, excerpt, plural } from "../../protocol/text.js";
import { nearestMatch } from "./nearest-match.js";
import { replaceText } from "./replace.js";
import { defineTool, pathParameter, requireKind } from "./tool.js";

const EXCERPT_CHARS = 2000;

export const writeFile = defineTool({
  description: "Creates a file and its folders, or replaces all of a file. To change part of one, use edit_file.",
  parameters: z.object({ path: pathParameter, content: z.string() }),
  aliases: { file_path: "path" },
  writesFile: true,
  describe: ({ path, content }) => `write ${path}:\n${excerpt(content, EXCERPT_CHARS)}`,
  async run({ path, content: given }, context) {
    const real = context.guard.checkWrite(path);
    await replaceText(context, real, async (isChanged) => {
      if (existsSync(real)) requireKind(real, path, "file");
      const before = existsSync(real) ? await readFile(real) : undefined;
      const content = context.run.keyMask.unmask(given, before?.toString() ?? "");
      // The file already has this content if a crash came just after the write.
      if (isChanged && before && !before.equals(Buffer.from(content))) {
        throw new Error(
          `${path} has changed since you last read it, and replacing it would lose that change. Read it again, and then make your change.`,
        );
      }
      return { text: content, isKnown: true };
    });
    return `Wrote ${plural(Buffer.byteLength(given), "byte")} to ${path}.`;
  },
});

function adviceOnMiss(text: string, search: string): string {
  const nearest = nearestMatch(text, search);
  if (nearest === undefined) return "Read the file again, and copy the text exactly.";
  return `Copy it exactly, with its spaces and tabs. The nearest match is:\n${excerpt(nearest, EXCERPT_CHARS)}`;
}

export const editFile = defineTool({
  description: "Replaces exact text in a file. Unless replace_all is set, the text must occur exactly once.",
  parameters: z.object({
    path: pathParameter,
    search: z.string().min(1).describe("Literal text, with its indentation and without line numbers."),
    replace: z.string(),
    replace_all: z.boolean().optional(),
  }),
  aliases: { file_path: "path", old_string: "search", new_string: "replace" },
  writesFile: true,
  describe: ({ path, search, replace }) =>
    `edit ${path}, replacing:\n${excerpt(search, EXCERPT_CHARS)}\nwith:\n${excerpt(replace, EXCERPT_CHARS)}`,
  async run({ path, search, replace, replace_all: replaceAll }, context) {
    const { guard, transcript } = context;
    const real = guard.checkWrite(path);
    let count = 1;
    await replaceText(context, real, async (isChanged) => {
      requireKind(real, path, "file");
      const bytes = await readFile(real);
      // Detects an edit that was made just before a crash. The change log does so too, but not for every file, nor in
      // record format 1.
      const last = transcript.steps.findLast(({ kind }) => kind === "intent" || kind === "tool");
      if (last?.kind === "intent" && last.fingerprint === hash("sha256", bytes))
        return { text: bytes.toString(), isKnown: true };
      if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8 text, and editing it would damage it.`);

      const before = bytes.toString();
      const unmasked = (text: string): string => context.run.keyMask.unmask(text, before);
      const pattern = new RegExp(unmasked(search).split(/\r?\n/).map(escapeRegExp).join("\\r?\\n"), "g");
      count = before.match(pattern)?.length ?? 0;
      if (count === 0) throw new Error(`The text to replace is not in ${path}. ${adviceOnMiss(before, search)}`);
      if (count > 1 && !replaceAll)
        throw new Error(`The text occurs ${count} times in ${path}. Include more lines around it, or set replace_all.`);
      const after = before.replace(pattern, (_match, at: number) => {
        const nextBreak = before.indexOf("\n", at);
        const lineEnd = before[(nextBreak === -1 ? before.lastIndexOf("\n") : nextBreak) - 1] === "\r" ? "\r\n" : "\n";
        return unmasked(replace).split(/\r?\n/).join(lineEnd);
      });
      await transcript.add({ kind: "intent", fingerprint: hash("sha256", after) });
      // Editing one part does not show the agent what others have changed in the rest of the file.
      return { text: after, isKnown: !isChanged };
    });
    return count === 1 ? `Edited ${path}.` : `Edited ${path} in ${count} places.`;
  },
});
