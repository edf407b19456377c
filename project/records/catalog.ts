import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { RunManifest } from "../../protocol/runs/run.js";
import { projectRoot } from "../paths.js";
import { listFolder, unlessMissing } from "../system/files.js";
import { hideFromGit } from "./create.js";
import { isTrash } from "./remove.js";
import { RECORD_FOLDERS, type RecordKind, RunFolder } from "./run-folder.js";

export const EITHER: RecordKind[] = ["run", "session"];

/** Folders without a manifest are another tool's, and are left alone. */
function foldersOf(cwd: string, kinds: RecordKind[]): RunFolder[] {
  return kinds
    .map((kind) => join(projectRoot(cwd), RECORD_FOLDERS[kind]))
    .flatMap((parent) => listFolder(parent).flatMap((name) => (isTrash(name) ? [] : new RunFolder(join(parent, name)))))
    .filter((folder) => folder.exists());
}

/**
 * Repairs records that would disturb the project's other tools. Records in format 1 have dangling links, and records
 * restored from an archive may have lost their `.gitignore`.
 */
export function repairRecords(root: string): void {
  for (const folder of foldersOf(root, EITHER)) {
    try {
      // Throws for a newer record format, whose locks may be different.
      folder.manifest();
      hideFromGit(folder);
      for (const lock of folder.locks()) lock.repair();
    } catch {
      // The repair is optional, and the folder may be another user's, or on a full disk.
    }
  }
}

/** Describes an error from reading the records at `path`. Damaged records can cause an error of any kind. */
export function whyUnreadable(path: string, error: unknown): string {
  return error instanceof UsageError ? error.message : `${path} cannot be read: ${messageOf(error)}`;
}

/** Returns the result of `read`, or adds its error to `problems`, so that damage at `path` ends no listing. */
export function readOrReport<T>(path: string, problems: string[], read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    problems.push(whyUnreadable(path, error));
    return undefined;
  }
}

export interface Catalog {
  /** Newest first. `at` is when a run was started, or when a session last received a message. */
  runs: { folder: RunFolder; manifest: RunManifest; at: number }[];
  /** An error message for each folder that cannot be opened. */
  problems: string[];
}

/** Lists the project's runs or sessions, except for sessions that never received a message. */
export function readCatalog(cwd: string, kinds: RecordKind[] = ["run"]): Catalog {
  const catalog: Catalog = { runs: [], problems: [] };
  for (const folder of foldersOf(cwd, kinds)) {
    readOrReport(folder.path, catalog.problems, () => {
      const manifest = folder.manifest();
      // An interrupted deletion may have left only the manifest. Reading the setup then throws an explanation.
      if (!existsSync(folder.file("setup"))) folder.setup();
      const at = folder.isSession
        ? unlessMissing(() => statSync(folder.file("controls")).mtimeMs)
        : Date.parse(manifest.createdAt);
      if (Number.isNaN(at)) throw new Error("its manifest has no date");
      if (at !== undefined) catalog.runs.push({ folder, manifest, at });
    });
  }
  catalog.runs.sort((a, b) => b.at - a.at);
  return catalog;
}

/** The run or session that an id, a unique prefix or `last` names. */
export function findRun(cwd: string, reference: string, kinds: RecordKind[] = ["run"]): RunFolder {
  const [noun] = kinds;
  const matches =
    reference === "last"
      ? readCatalog(cwd, kinds)
          .runs.slice(0, 1)
          .map(({ folder }) => folder)
      : foldersOf(cwd, kinds).filter(({ runId }) => reference !== "" && runId.startsWith(reference));
  const [only] = matches;
  if (!only) {
    const what = reference === "last" ? `no ${noun}` : `no ${noun} "${reference}"`;
    throw new UsageError(`There is ${what} in ${projectRoot(cwd)}. \`stepflow ${noun}s\` lists a project's ${noun}s.`);
  }
  if (matches.length > 1) {
    const ids = matches.slice(0, 5).map(({ runId }) => runId);
    throw new UsageError(
      `"${reference}" fits ${matches.length} ${noun}s, such as ${ids.join(", ")}. Give more of the id.`,
    );
  }
  return only;
}
