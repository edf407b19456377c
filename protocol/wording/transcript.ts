import { isRecord, tryParseJson } from "../json.js";
import { someOf } from "../text.js";
import type { Outcome } from "../work/calls.js";
import type { ModelStep, RemoteStep, ReplyPart, TranscriptEntry } from "../work/transcript.js";
import { shownOutput } from "../work/transcript.js";
import { formatUsage, tokensOf } from "../work/usage.js";
import { indent } from "./format.js";

export interface Part {
  type: ReplyPart["type"];
  /** For a tool call, its input. */
  text: string;
  call?: { id: string; name: string };
}

/** One step of a transcript, in the form that the terminal and the dashboard share. */
export interface Section {
  kind: "input" | "reply" | "output" | "error" | "result";
  title: string;
  parts: Part[];
  /** Set if the step is the result of this tool call. */
  callId?: string;
}

function section(kind: Section["kind"], title: string, text: string): Section[] {
  return text === "" && kind === "input" ? [] : [{ kind, title, parts: [{ type: "text", text: text.trimEnd() }] }];
}

export function valueText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

function endSections(outcome: Outcome, isJob: boolean): Section[] {
  const value = tryParseJson(outcome.json ?? "");
  const failure = outcome.kind === "failed" ? section("error", "Failed", outcome.error) : [];
  if (value === undefined) return failure;
  if (!isJob || !isRecord(value)) return [...section("result", "Result", valueText(value)), ...failure];
  const { exitCode, output, logPath } = value;
  const facts = [exitCode !== null && `exit code ${valueText(exitCode)}`, logPath && `all in ${valueText(logPath)}`];
  return [...section("output", `Output (${facts.filter(Boolean).join(", ")})`, valueText(output)), ...failure];
}

function costOf({ usage }: ModelStep): string {
  if (usage.reuse?.hits) return ` (reused, which saved ${formatUsage(usage.reuse.saved)})`;
  // A coding CLI counts its tokens only at the end of a turn.
  return tokensOf(usage) > 0 ? ` (${formatUsage(usage)})` : "";
}

function missSection({ notReused }: ModelStep): Section[] {
  return notReused === undefined ? [] : section("input", "stepflow", `Not reused from here on: ${notReused}`);
}

function remoteSections(entry: RemoteStep): Section[] {
  if (entry.step === "task") return section("input", "stepflow", `Following the remote task ${entry.taskId}`);
  if (entry.step === "question") return section("reply", "Question", entry.text);
  return entry.step === "answer" ? section("input", "Answer", entry.text) : [];
}

export function sectionsOf(entries: TranscriptEntry[]): Section[] {
  const isJob = entries[0]?.kind === "launch";
  return entries.flatMap((entry): Section[] => {
    switch (entry.kind) {
      case "start":
        return section("input", "Prompt", entry.prompt);
      case "launch":
        return section("input", "Command", entry.command);
      case "compaction":
        return [...missSection(entry), ...section("reply", `Compacted${costOf(entry)}`, entry.summary)];
      case "reply": {
        const parts = entry.parts.map((part) =>
          part.type === "tool-call"
            ? { type: part.type, text: part.input, call: { id: part.id, name: part.name } }
            : { type: part.type, text: part.text },
        );
        return [...missSection(entry), { kind: "reply", title: entry.model + costOf(entry), parts }];
      }
      case "spending":
        return entry.error ? section("error", `Broken reply (${formatUsage(entry.usage)})`, entry.error) : [];
      case "tool":
        return section(
          entry.isError ? "error" : "output",
          entry.name + (entry.isError ? " (error)" : ""),
          shownOutput(entry),
        ).map((one) => ({ ...one, callId: entry.callId }));
      case "note":
        return section("input", ["message", "follow-up"].includes(entry.reason) ? "Message" : "stepflow", entry.text);
      case "remote":
        return remoteSections(entry);
      case "rewind":
        return section(
          "input",
          "stepflow",
          `It goes back to an earlier step, because files have changed: ${someOf(entry.files)}`,
        );
      case "end":
        return endSections(entry.outcome, isJob);
      default:
        return [];
    }
  });
}

export function outputSoFar(output = ""): Section[] {
  return output === "" ? [] : section("output", "Output so far", output);
}

export function partText({ text, call }: Part): string {
  return call ? `${call.name} ${text}` : text;
}

export const MARGINS = { text: "  ", reasoning: "  ~ ", "tool-call": "  > " };

export function sectionLines(sections: Section[]): string[] {
  return sections.flatMap(({ title, parts }) => [
    "",
    title.replaceAll("\n", " "),
    ...parts.map((part) => indent(partText(part), MARGINS[part.type])),
  ]);
}
