import type { ReplyPart, TranscriptEntry } from "../../protocol/work/transcript.js";
import { formatUsage, indent } from "./format.js";

function partLine(part: ReplyPart): string {
  if (part.type === "tool-call") return indent(`${part.name} ${part.input}`, "  > ");
  return indent(part.text, part.type === "reasoning" ? "  ~ " : "  ");
}

export function transcriptLines(entries: TranscriptEntry[]): string[] {
  return entries.flatMap((entry): string[] => {
    switch (entry.kind) {
      case "start":
        return entry.prompt === "" ? [] : ["", "Prompt", indent(entry.prompt)];
      case "launch":
        return ["", "Command", indent(entry.command)];
      case "compaction":
        return ["", `Compacted (${formatUsage(entry.usage)})`, indent(entry.summary)];
      case "reply":
        return ["", `${entry.model} (${formatUsage(entry.usage)})`, ...entry.parts.map(partLine)];
      case "tool":
        return ["", `${entry.name}${entry.isError ? " (error)" : ""}`, indent(entry.output.trimEnd())];
      case "note":
        return [
          "",
          entry.reason === "message" || entry.reason === "follow-up" ? "Message" : "stepflow",
          indent(entry.text),
        ];
      case "end":
        return entry.outcome.kind === "failed"
          ? ["", "Failed", indent([entry.outcome.error, entry.outcome.json].filter(Boolean).join("\n"))]
          : ["", "Result", indent(entry.outcome.json)];
      default:
        return [];
    }
  });
}
