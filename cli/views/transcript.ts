import { isRecord, tryParseJson } from "../../protocol/json.js";
import { someOf } from "../../protocol/text.js";
import type { Outcome } from "../../protocol/work/calls.js";
import type { ReplyPart, TranscriptEntry } from "../../protocol/work/transcript.js";
import { formatUsage, tokensOf } from "../../protocol/work/usage.js";
import { indent } from "./format.js";

interface Part {
  type: ReplyPart["type"];
  text: string;
}

/** One step of a transcript, in the form that the terminal views and the HTML page share. */
export interface Passage {
  kind: "given" | "reply" | "output" | "error" | "result";
  title: string;
  parts: Part[];
}

function passage(kind: Passage["kind"], title: string, text: string): Passage[] {
  return text === "" && kind === "given" ? [] : [{ kind, title, parts: [{ type: "text", text: text.trimEnd() }] }];
}

export function valueText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

function endPassages(outcome: Outcome, isJob: boolean): Passage[] {
  const value = tryParseJson(outcome.json ?? "");
  const failure = outcome.kind === "failed" ? passage("error", "Failed", outcome.error) : [];
  if (value === undefined) return failure;
  if (!isJob || !isRecord(value)) return [...passage("result", "Result", valueText(value)), ...failure];
  const { exitCode, output, logPath } = value;
  const facts = [exitCode !== null && `exit code ${valueText(exitCode)}`, logPath && `all in ${valueText(logPath)}`];
  return [...passage("output", `Output (${facts.filter(Boolean).join(", ")})`, valueText(output)), ...failure];
}

export function passagesOf(entries: TranscriptEntry[]): Passage[] {
  const isJob = entries[0]?.kind === "launch";
  return entries.flatMap((entry): Passage[] => {
    switch (entry.kind) {
      case "start":
        return passage("given", "Prompt", entry.prompt);
      case "launch":
        return passage("given", "Command", entry.command);
      case "compaction":
        return passage("reply", `Compacted (${formatUsage(entry.usage)})`, entry.summary);
      case "reply": {
        const parts = entry.parts.map((part) =>
          part.type === "tool-call" ? { type: part.type, text: `${part.name} ${part.input}` } : part,
        );
        // A coding CLI counts its tokens only at the end of a turn.
        const cost = tokensOf(entry.usage) > 0 ? ` (${formatUsage(entry.usage)})` : "";
        return [{ kind: "reply", title: entry.model + cost, parts }];
      }
      case "spending":
        return entry.error ? passage("error", `Broken reply (${formatUsage(entry.usage)})`, entry.error) : [];
      case "tool":
        return passage(
          entry.isError ? "error" : "output",
          entry.name + (entry.isError ? " (error)" : ""),
          entry.output,
        );
      case "note":
        return passage("given", ["message", "follow-up"].includes(entry.reason) ? "Message" : "stepflow", entry.text);
      case "rewind":
        return passage(
          "given",
          "stepflow",
          `It goes back to an earlier step, because files have changed: ${someOf(entry.files)}`,
        );
      case "end":
        return endPassages(entry.outcome, isJob);
      default:
        return [];
    }
  });
}

export function outputSoFar(output = ""): Passage[] {
  return output === "" ? [] : passage("output", "Output so far", output);
}

export const MARGINS = { text: "  ", reasoning: "  ~ ", "tool-call": "  > " };

export function passageLines(passages: Passage[]): string[] {
  return passages.flatMap(({ title, parts }) => [
    "",
    title.replaceAll("\n", " "),
    ...parts.map(({ type, text }) => indent(text, MARGINS[type])),
  ]);
}
