import { parseArgs, readArgsFile } from "../client/project.js";
import type { Json } from "../protocol/json.js";
import { showNotice } from "./terminal.js";

export interface ArgsFlags {
  args?: string;
  argsFile?: string;
}

export function argsOf({ args, argsFile }: ArgsFlags): Json | undefined {
  if (argsFile !== undefined) return readArgsFile(process.cwd(), argsFile, showNotice);
  return args === undefined ? undefined : parseArgs(args, showNotice);
}
