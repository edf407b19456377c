import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { isInside } from "../paths.js";
import { isFile, unlessMissing } from "../system/files.js";

/** These may be redirected to a file in the project, whose growth must not be attributed to a command. */
const OUTPUTS = ["/dev/stdout", "/dev/stderr"];

/**
 * Adds `files`, and any file that this process's output is redirected to, to `known`. Files outside the project are
 * skipped.
 */
export function withOwnFiles(known: string[] | undefined, root: string, ...files: string[]): string[] | undefined {
  const realRoot = realpathSync(root);
  const added = [...files, ...OUTPUTS].filter(isFile).flatMap((file) => unlessMissing(() => realpathSync(file)) ?? []);
  const all = [
    ...(known ?? []),
    ...added.flatMap((file) => (isInside(realRoot, file) ? [relative(realRoot, file)] : [])),
  ];
  return all.length > 0 ? [...new Set(all)] : undefined;
}
