import type { Json } from "../protocol/json.js";
import { print, printJsonLine, printResult } from "./terminal.js";

export interface OutputFlags {
  json?: boolean;
  events?: boolean;
  detach?: boolean;
}

/** What standard output gets of one run or turn. With `json` it gets nothing yet, as the command prints all at its end. */
export function printOutcome(id: string, report: { value: Json }, { json, events, detach }: OutputFlags): void {
  if (json) return;
  if (events) printJsonLine({ type: "report", ...report });
  else if (detach) print(id);
  else if (report.value !== null) printResult(report.value);
}
