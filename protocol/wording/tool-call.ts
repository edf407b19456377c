import { isRecord, tryParseJson } from "../json.js";
import { headline, plural } from "../text.js";
import type { ToolCall } from "../work/transcript.js";

/** The arguments that say what a call is about, in the order in which they are shown. */
const SUBJECT_KEYS =
  "agent action id job_id channel_id child_id name scriptPath resumeFromRunId command url skill query pattern path file_path title task prompt message question".split(
    " ",
  );

function subjectOf(input: Record<string, unknown>): string[] {
  const { tasks, chain, script, run_in_background: isBackground } = input;
  const name = typeof script === "string" && /\bname:\s*["'`]([^"'`\n]+)/.exec(script)?.[1];
  return [
    isBackground === true && "(background)",
    Array.isArray(tasks) && tasks.length > 0 && `${plural(tasks.length, "task")} at once`,
    Array.isArray(chain) && chain.length > 0 && `a chain of ${chain.length}`,
    typeof script === "string" && `${name || "a script"} (${plural(script.trim().split("\n").length, "line")})`,
    ...SUBJECT_KEYS.map((key) => input[key]),
  ].filter((part): part is string => typeof part === "string" && part !== "");
}

/** A tool call on one line, without its name. */
export function toolSubject({ input }: Pick<ToolCall, "input">): string {
  const parsed = tryParseJson(input);
  return headline(isRecord(parsed) ? subjectOf(parsed).join(" ") : input, 200);
}
