import { randomBytes } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import {
  type A2aRequest,
  RECORD_FORMAT,
  type RunManifest,
  type RunSetup,
  type Setup,
} from "../../protocol/runs/run.js";
import { withOwnFiles } from "../changes/own-files.js";
import { projectRoot } from "../paths.js";
import { checkImportsAllowed } from "../scripts/imported-files.js";
import { PRIVATE_FILE, syncFolder, writeDurably, writeJson } from "../system/files.js";
import { PRIVATE_FOLDER } from "../system/folders.js";
import { rememberProject } from "./projects.js";
import { RECORD_FOLDERS, type RecordKind, RunFolder } from "./run-folder.js";

/** The folder of the run with exactly this id, whether or not it exists. */
export function runFolder(cwd: string, id: string): RunFolder {
  return new RunFolder(join(projectRoot(cwd), RECORD_FOLDERS.run, id));
}

/** Returns the folder for a new run or session. Its id is its name plus a `suffix` of eight hexadecimal digits. */
export function newFolder(
  cwd: string,
  kind: RecordKind,
  name: string,
  suffix = randomBytes(4).toString("hex"),
): RunFolder {
  const words = name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .match(/[a-z0-9]+/g) ?? [kind];
  const id = `${words.join("-").slice(0, 24).replace(/-$/, "")}-${suffix}`;
  return new RunFolder(join(projectRoot(cwd), RECORD_FOLDERS[kind], id));
}

/** Gives the folder its own `.gitignore`, so that other tools' files in the parent folder are not ignored. */
export function hideFromGit(folder: RunFolder): void {
  const path = join(folder.path, ".gitignore");
  if (!existsSync(path)) writeFileSync(path, "*\n", { mode: PRIVATE_FILE });
}

/** The manifest is written last, so a folder that has a manifest is complete. */
async function create(
  folder: RunFolder,
  setup: Setup,
  facts: Pick<RunManifest, "name" | "rehearsal" | "session" | "schedule">,
  writeMore?: () => Promise<void>,
): Promise<void> {
  if (folder.exists()) return;
  await mkdir(dirname(folder.path), { recursive: true });
  await mkdir(folder.path, { recursive: true, mode: PRIVATE_FOLDER });
  hideFromGit(folder);
  await Promise.all([
    rememberProject(folder.projectRoot),
    writeMore?.(),
    writeJson(folder.file("setup"), setup),
    syncFolder(dirname(folder.path)),
  ]);
  await writeJson(folder.file("manifest"), {
    format: RECORD_FORMAT,
    runId: folder.runId,
    ...facts,
    createdAt: new Date().toISOString(),
    pass: 1,
    revision: 1,
  } satisfies RunManifest);
}

export interface NewRun extends Pick<RunManifest, "rehearsal" | "session" | "schedule"> {
  setup: RunSetup;
  source: string;
  a2a?: A2aRequest;
}

/** Creates a run's records. Does nothing if they already exist. */
export function createRun(folder: RunFolder, { setup, source, a2a, ...facts }: NewRun): Promise<void> {
  const { name, path } = setup.script;
  checkImportsAllowed(setup.script, setup, folder.projectRoot);
  const ownFiles = withOwnFiles(setup.ownFiles, folder.projectRoot, path);
  return create(folder, { ...setup, ownFiles }, { name, ...facts }, async () => {
    await Promise.all([writeDurably(folder.scriptCopy(path), source), a2a && writeJson(folder.file("a2a"), a2a)]);
  });
}

export function createSession(folder: RunFolder, setup: Setup): Promise<void> {
  return create(folder, setup, { name: "session", rehearsal: false });
}
