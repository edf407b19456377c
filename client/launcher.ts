import { delimiter, dirname, join, resolve, sep } from "node:path";
import { isInside, packagePath } from "../project/paths.js";

/**
 * pnpm's launcher puts the folders of stepflow's dependencies at the front of NODE_PATH. This takes them out again, or a
 * job could `require` a package that its project lacks, and pass where the user's own shell would fail.
 */
export function restoreNodePath(): void {
  const given = process.env["NODE_PATH"]?.split(delimiter) ?? [];
  const own = packagePath();
  // The launcher begins with a folder in the package itself, which no user would name.
  if (!given[0] || !isInside(own, resolve(given[0]))) return;
  const isAdded = (folder: string): boolean =>
    isInside(dirname(own), resolve(folder)) || folder.endsWith(join(sep, ".pnpm", "node_modules"));
  const start = given.findIndex((folder) => !isAdded(folder));
  if (start === -1) delete process.env["NODE_PATH"];
  else process.env["NODE_PATH"] = given.slice(start).join(delimiter);
}
