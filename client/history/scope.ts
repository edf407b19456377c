import { realpathSync } from "node:fs";
import { projectRoot } from "../../project/paths.js";
import { type Catalog, readCatalog, readOrReport } from "../../project/records/catalog.js";
import { hasRecords, knownProjects, rememberProject } from "../../project/records/projects.js";
import type { RecordKind } from "../../project/records/run-folder.js";
import { parseDuration } from "../../protocol/duration.js";
import { messageOf } from "../../protocol/errors.js";

export interface Scope {
  /** Every project of the user's, and not only the current one. */
  all?: boolean;
  /** Nothing may be written. */
  dryRun?: boolean;
}

/** The roots of the projects in scope. With `all`, the current one is added to the user's list if it has records. */
export async function projectsIn(cwd: string, { all, dryRun }: Scope, problems: string[]): Promise<string[]> {
  const here = realpathSync(projectRoot(cwd));
  if (!all) return [here];
  if (!dryRun && readOrReport(here, [], () => hasRecords(here))) {
    await rememberProject(here).catch((error: unknown) =>
      problems.push(`${here} cannot be added to your list of projects: ${messageOf(error)}`),
    );
  }
  const known = knownProjects((text) => problems.push(text));
  // A listed folder may have become part of a repository since, and then stands for that repository.
  return [...new Set([here, ...known.map(projectRoot)])];
}

/** The runs or sessions of the projects, newest first. */
export function recordsIn(roots: string[], kinds: RecordKind[], problems: string[]): Catalog["runs"] {
  const catalogs = roots.flatMap((root) => readOrReport(root, problems, () => readCatalog(root, kinds)) ?? []);
  problems.push(...catalogs.flatMap((catalog) => catalog.problems));
  return catalogs.flatMap(({ runs }) => runs).sort((a, b) => b.at - a.at);
}

/** The time that lies `age` before now. `flag` is the option that gave it. */
export function timeAgo(age: string, flag: string): number {
  return Date.now() - parseDuration(age, flag);
}
