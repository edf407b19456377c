import type { Json } from "../protocol/json.js";
import { print, printJsonLine, printResult } from "./terminal.js";

export interface JsonFlag {
  json?: boolean;
}

export interface OutputFlags extends JsonFlag {
  events?: boolean;
  detach?: boolean;
}

/** Prints the outcome of one run or turn. With `json` it prints nothing: the command prints all reports at its end. */
export function printOutcome(id: string, report: { value: Json }, { json, events, detach }: OutputFlags): void {
  if (json) return;
  if (events) printJsonLine({ type: "report", ...report });
  else if (detach) print(id);
  else if (report.value !== null) printResult(report.value);
}

export interface PluginFlags extends JsonFlag {
  pluginDir?: string[];
}
