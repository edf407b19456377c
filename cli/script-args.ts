import { parseArgs, readArgsFile } from "../client/project.js";
import type { GivenArgs } from "../protocol/setup/script-args.js";
import { showNotice } from "./terminal.js";

export interface ArgsFlags {
  args?: string;
  argsFile?: string;
}

export function argsOf({ args, argsFile }: ArgsFlags): GivenArgs {
  if (argsFile !== undefined) return readArgsFile(process.cwd(), argsFile, showNotice);
  return args === undefined ? {} : parseArgs(args, showNotice);
}
