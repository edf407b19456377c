// Explains a miss, by comparing what is new in a request with what was new at the same step of an earlier run.
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { headline, someOf } from "../../protocol/text.js";
import type { ToolCall, TranscriptEntry } from "../../protocol/work/transcript.js";
import { outputByFile, type Step, toolSteps } from "../staleness/reads.js";
import { parseInput } from "../tools/input.js";
import { readerNamed } from "../tools/readers.js";
import { keyOf } from "./keys.js";

/** Short digests of a request's parts, by a name for people, such as `src/a.ts` or `its prompt`. */
export type Inputs = Record<string, string>;

export function inputsOf(parts: [name: string, value: unknown][]): Inputs {
  const digests = new Map<string, string>();
  for (const [name, value] of parts) digests.set(name, keyOf(digests.get(name), value).slice(0, 12));
  return Object.fromEntries(digests);
}

function outputName({ name, input }: ToolCall): string {
  const parsed = tryParseJson(input);
  const command = isRecord(parsed) ? parsed["command"] : undefined;
  return `the output of ${typeof command === "string" ? `\`${headline(command, 80)}\`` : name}`;
}

async function partsOf(step: Step, cwd: string): Promise<[string, string][]> {
  const tool = readerNamed(step.call.name);
  if (!tool) return [[outputName(step.call), step.output]];
  return [...outputByFile(tool, step, await parseInput(tool, step.call), cwd)];
}

/** The inputs that the agent has had since a reply. `entries` begin with that reply. */
export async function inputsSince(entries: TranscriptEntry[], cwd: string): Promise<Inputs> {
  const outputs = await Promise.all(toolSteps(entries).map((step) => partsOf(step, cwd)));
  const rest = entries.flatMap((entry): [string, string][] => {
    if (entry.kind === "note") return [["what it was told", entry.text]];
    if (entry.kind === "tool" && entry.addendum)
      return [["what hooks or a file's instructions told it", entry.addendum]];
    return entry.kind === "tool" && !entry.effect ? [[`the refusal of ${entry.name}`, entry.output]] : [];
  });
  return inputsOf([...outputs.flat(), ...rest]);
}

export function explainMiss(before: Inputs | undefined, now: Inputs): string {
  if (!before) return "no earlier run has made this request";
  const changed = Object.keys({ ...now, ...before }).filter((name) => before[name] !== now[name]);
  return changed.length > 0 ? `${someOf(changed)} changed` : "the store has no reply to this request";
}
