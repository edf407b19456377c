import type { RunEvent } from "../../protocol/runs/events.js";
import { excerpt, formatDuration } from "../../protocol/text.js";
import { batchLine } from "../../protocol/wording/runs.js";
import type { LogLine } from "../api.js";
import { plainOutput } from "./steps.js";

const LINE_CHARS = 5000;

function bodyOf(event: RunEvent): Omit<LogLine, "at"> | undefined {
  switch (event.type) {
    case "log":
    case "warning":
      return { kind: event.type, text: event.text };
    case "phase":
      return { kind: "phase", text: event.title };
    case "batch.submitted":
      return { kind: "notice", text: batchLine(event) };
    case "run.held":
      return { kind: "warning", text: `Held back for ${formatDuration(event.until - event.at)}: ${event.reason}` };
    case "run.interrupted":
      return { kind: "warning", text: `Interrupted: ${event.reason}` };
    case "run.paused":
      return { kind: "notice", text: `Paused: ${event.reason}` };
    case "run.ended":
      return { kind: "notice", text: `Ended: ${event.status}` };
    default:
      return undefined;
  }
}

export function logLineOf(event: RunEvent): LogLine | undefined {
  const body = bodyOf(event);
  return body && { at: event.at, kind: body.kind, text: plainOutput(excerpt(body.text, LINE_CHARS)) };
}
