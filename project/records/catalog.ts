import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import { RECORD_FORMAT, type RunManifest, type RunSetup } from "../../protocol/runs/run.js";
import { projectRoot } from "../paths.js";
import { listFolder, makePrivateFolder, syncFolder, writeDurably, writeJson } from "../system/files.js";
import { RUNS_FOLDER, RunFolder } from "./run-folder.js";

export interface NewRun {
  setup: RunSetup;
  source: string;
  rehearsal: boolean;
}

function newRunId(name: string): string {
  const words = name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .match(/[a-z0-9]+/g) ?? ["run"];
  return `${words.join("-").slice(0, 24).replace(/-$/, "")}-${randomBytes(4).toString("hex")}`;
}

export async function createRun(cwd: string, { setup, source, rehearsal }: NewRun): Promise<RunFolder> {
  const runs = join(projectRoot(cwd), RUNS_FOLDER);
  await mkdir(runs, { recursive: true });
  const folder = new RunFolder(join(runs, newRunId(setup.script.name)));
  await makePrivateFolder(folder.path);
  // Each run ignores itself, which leaves alone whatever else is kept beside it.
  await writeFile(join(folder.path, ".gitignore"), "*\n");
  await Promise.all([
    writeDurably(folder.scriptCopy(setup.script.path), source),
    writeJson(folder.file("setup"), setup),
    syncFolder(runs),
  ]);
  const manifest: RunManifest = {
    format: RECORD_FORMAT,
    runId: folder.runId,
    name: setup.script.name,
    createdAt: new Date().toISOString(),
    rehearsal,
    pass: 1,
    revision: 1,
  };
  await writeJson(folder.file("manifest"), manifest);
  return folder;
}

/** Folders without a manifest are another tool's, and are left alone. */
function runFolders(cwd: string): RunFolder[] {
  const runs = join(projectRoot(cwd), RUNS_FOLDER);
  return listFolder(runs)
    .map((name) => new RunFolder(join(runs, name)))
    .filter((folder) => existsSync(folder.file("manifest")));
}

export interface Catalog {
  /** Newest first. */
  runs: { folder: RunFolder; manifest: RunManifest }[];
  /** Why each of the others cannot be opened. */
  problems: string[];
}

export function readCatalog(cwd: string): Catalog {
  const catalog: Catalog = { runs: [], problems: [] };
  for (const folder of runFolders(cwd)) {
    try {
      catalog.runs.push({ folder, manifest: folder.manifest() });
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      catalog.problems.push(error.message);
    }
  }
  catalog.runs.sort((a, b) => b.manifest.createdAt.localeCompare(a.manifest.createdAt));
  return catalog;
}

/** The run that an id, a unique prefix or `last` names. */
export function findRun(cwd: string, reference: string): RunFolder {
  const matches =
    reference === "last"
      ? readCatalog(cwd)
          .runs.slice(0, 1)
          .map(({ folder }) => folder)
      : runFolders(cwd).filter(({ runId }) => reference !== "" && runId.startsWith(reference));
  const [only] = matches;
  if (!only) {
    const what = reference === "last" ? "no run" : `no run "${reference}"`;
    throw new UsageError(`There is ${what} in ${projectRoot(cwd)}. \`stepflow runs\` lists a project's runs.`);
  }
  if (matches.length > 1) {
    const ids = matches.slice(0, 5).map(({ runId }) => runId);
    throw new UsageError(`"${reference}" fits ${matches.length} runs, such as ${ids.join(", ")}. Give more of the id.`);
  }
  return only;
}
