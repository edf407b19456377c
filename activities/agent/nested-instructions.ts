// An agent is given a subfolder's instructions, and the rules for a file, when it first opens such a file.
import { dirname, join, relative } from "node:path";
import picomatch from "picomatch";
import { InstructionReader } from "../../agents/instructions.js";
import { isInside } from "../../project/paths.js";
import { realPath } from "../../project/system/real-path.js";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { headingOf, type Instruction, instructionsText } from "../../protocol/setup/instructions.js";
import type { ToolCall } from "../../protocol/work/transcript.js";
import { visibleEntries } from "./compaction.js";
import type { Agent } from "./driver.js";

const OPENING_TOOLS = ["read_file", "write_file", "edit_file"];

function appliesTo({ onlyFor }: Instruction, root: string, file: string): boolean {
  if (!onlyFor) return true;
  const globs = onlyFor.globs.filter(Boolean).map((glob) => glob.replace(/^\.?\//, "").replace(/\/$/, "/**"));
  return picomatch.isMatch(relative(join(root, onlyFor.folder), file), globs, { dot: true });
}

/** The instructions for the file that the call has opened, without those that the agent can already see. */
export async function newInstructions(
  { run, transcript, guard: { limits } }: Agent,
  call: ToolCall,
): Promise<string | undefined> {
  const { setup } = run;
  const input = OPENING_TOOLS.includes(call.name) ? tryParseJson(call.input) : undefined;
  const path = isRecord(input) ? (input["path"] ?? input["file_path"]) : undefined;
  if (typeof path !== "string") return undefined;
  const file = realPath(limits.workspace, path);
  const root = limits.worktreeAt(file) ?? limits.projectRoot;
  if (!isInside(root, file) || isInside(limits.runFolder, file)) return undefined;
  const reader = new InstructionReader({
    root,
    isTrusted: setup.delegation.isProjectTrusted,
    excludes: setup.instructionExcludes,
    mayRead: (real) => limits.readDenial(real) === undefined,
  });
  const folders: string[] = [];
  for (let folder = dirname(file); !isInside(folder, join(root, setup.directory)); folder = dirname(folder))
    folders.unshift(folder);
  for (const folder of folders) if (!relative(root, folder).includes("node_modules")) reader.readFolder(folder);
  for (const problem of reader.problems) await run.writer.warn(`${problem.path}: ${problem.message}`);
  const applying = [...(setup.scopedRules ?? []), ...reader.found].filter((one) => appliesTo(one, root, file));
  if (applying.length === 0) return undefined;
  const seen = [
    setup.instructions,
    ...visibleEntries(transcript.conversation).map((entry) => (entry.kind === "tool" ? entry.addendum : "")),
  ];
  const unseen = applying.filter((one) => !seen.some((text) => text?.includes(headingOf(one))));
  return unseen.length > 0 ? `The project has instructions for this file.\n\n${instructionsText(unseen)}` : undefined;
}
