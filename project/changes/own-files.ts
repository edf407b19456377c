import { realpathSync, statSync } from "node:fs";
import { relative } from "node:path";
import { isInside } from "../paths.js";
import { unlessMissing } from "../system/files.js";

/** Where this process's output is redirected to. The file grows while commands run, and is none of their doing. */
const OUTPUTS = ["/dev/stdout", "/dev/stderr"];

function isFile(path: string): boolean {
  return Boolean(unlessMissing(() => statSync(path).isFile() && realpathSync(path)));
}

/** Adds `files`, and those that this process writes its output to, as far as they are in the project. */
export function withOwnFiles(known: string[] | undefined, root: string, ...files: string[]): string[] | undefined {
  const realRoot = realpathSync(root);
  const added = [...files, ...OUTPUTS].filter(isFile).map((file) => realpathSync(file));
  const all = [
    ...(known ?? []),
    ...added.flatMap((file) => (isInside(realRoot, file) ? [relative(realRoot, file)] : [])),
  ];
  return all.length > 0 ? [...new Set(all)] : undefined;
}
