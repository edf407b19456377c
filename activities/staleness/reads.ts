// Checks an agent against the files, by repeating its reads and comparing their outputs.

import { sep } from "node:path";
import { KeyMask } from "../../project/key-mask.js";
import { realPath } from "../../project/system/real-path.js";
import { type Effect, type ToolCall, type TranscriptEntry, toolCallsOf } from "../../protocol/work/transcript.js";
import { runScope } from "../permissions/approval.js";
import { Guard } from "../permissions/guard.js";
import { logVariableIn } from "../reuse/log-variables.js";
import type { RunContext } from "../run-context.js";
import { parseInput } from "../tools/input.js";
import { readerNamed } from "../tools/readers.js";
import { errorOutput, type FileReader } from "../tools/tool.js";

/** A tool call that ran, with its result. */
export interface Step {
  reply: TranscriptEntry;
  call: ToolCall;
  output: string;
  isError: boolean;
  effect: Effect;
}

/** Results are matched to calls by their order, since some servers reuse ids. */
export function toolSteps(conversation: readonly TranscriptEntry[]): Step[] {
  let unanswered: Pick<Step, "reply" | "call">[] = [];
  return conversation.flatMap((entry) => {
    if (entry.kind === "reply") unanswered = toolCallsOf(entry).map((call) => ({ reply: entry, call }));
    const asked = entry.kind === "tool" && unanswered.shift();
    return asked && entry.effect
      ? [{ ...asked, output: entry.output, isError: entry.isError, effect: entry.effect }]
      : [];
  });
}

type Output = Pick<Step, "output" | "isError">;

/** A reader's output, split by the file that each line is about. Paths are relative to `cwd`. */
export function outputByFile(
  tool: FileReader,
  { output, isError }: Output,
  input: { path?: string },
  cwd: string,
): Map<string, string> {
  const lines = new Map<string, string>();
  for (const line of output.split("\n")) {
    const file = tool.pathOfLine && !isError ? tool.pathOfLine(line, input, cwd) : (input.path ?? ".");
    if (file !== undefined) lines.set(file, `${lines.get(file) ?? ""}${line}\n`);
  }
  return lines;
}

/** Repeats an agent's recorded reads, listings and searches, to find the files for which the output now differs. */
export class ReadRepeater {
  private readonly run: Pick<RunContext, "folder" | "setup" | "relocate">;
  private readonly worktrees: string;
  private readonly keyMask: KeyMask;
  /** Many agents make the same searches. */
  private readonly searches = new Map<string, Promise<Output>>();

  constructor(run: ReadRepeater["run"]) {
    this.run = run;
    this.worktrees = run.folder.worktrees().folder;
    this.keyMask = new KeyMask(run.setup.models.keyVariables);
  }

  /** Repeats the read in `cwd`, and returns the real paths of the files for which its output now differs. */
  async differences(step: Step, cwd: string): Promise<string[]> {
    const { call } = step;
    const tool = readerNamed(call.name);
    if (!tool) return [];
    const input = await parseInput(tool, call, this.run.relocate);
    if (logVariableIn(input.path)) return [];
    const key = JSON.stringify([cwd, call.name, input]);
    const repeated = this.searches.get(key) ?? this.repeat(tool, input, cwd);
    if (tool.pathOfLine) this.searches.set(key, repeated);
    const now = await repeated;
    if (now.output === step.output) return [];
    const [before, after] = [outputByFile(tool, step, input, cwd), outputByFile(tool, now, input, cwd)];
    const differing = [...new Set([...before.keys(), ...after.keys()])].filter(
      (file) => before.get(file) !== after.get(file),
    );
    return differing.map((file) => realPath(realPath(sep, cwd), file));
  }

  private async repeat(tool: FileReader, input: { path?: string }, cwd: string): Promise<Output> {
    const scope = { ...runScope(this.run, cwd), worktrees: this.worktrees };
    // The read was allowed when it was made, and its new output goes to no model.
    const guard = new Guard(this.run.setup.permissions, scope).approved();
    return tool.run(input, { guard, control: { signal: new AbortController().signal } }).then(
      (output) => ({ output: this.keyMask.text(output), isError: false }),
      (error: unknown) => ({ output: errorOutput(error, guard.workspace), isError: true }),
    );
  }
}
