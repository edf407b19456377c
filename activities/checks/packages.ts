// Notices edits to installed packages, such as the test runner, which git ignores.
import { existsSync, statSync } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { lastingFolderId } from "../../project/system/folders.js";

const FOLDER = "node_modules";

/** npm, pnpm and Yarn write one of these when an install ends. */
const INSTALL_RECORDS = [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"];

/** Code that tools generate into node_modules from the project's own files. */
const GENERATED = /(^|\/)(\.prisma|@prisma|\.cache)$/;

export interface PackagesState {
  at: number;
  /** Differs once the folder is made anew, as in a clone. */
  folderId?: string;
}

export function packagesState(root: string): PackagesState {
  const folder = join(root, FOLDER);
  // File timestamps have fractions of a millisecond, so this rounds up.
  return { at: Date.now() + 1, folderId: existsSync(folder) ? lastingFolderId(folder) : undefined };
}

/** The files in node_modules that were written after `pinned`, and after the last install. */
export async function editedPackageFiles(root: string, pinned: PackagesState): Promise<string[]> {
  const installs = INSTALL_RECORDS.flatMap(
    (name) => statSync(join(root, FOLDER, name), { throwIfNoEntry: false })?.mtimeMs ?? [],
  );
  const { folderId } = packagesState(root);
  const isRemade = folderId !== pinned.folderId && (pinned.folderId !== undefined || installs.length > 0);
  if (folderId === undefined || isRemade) return [];
  const since = Math.max(pinned.at, ...installs);
  const edited: string[] = [];
  const folders = [""];
  // The loop also visits the folders that it appends.
  for (const folder of folders) {
    const entries = await readdir(join(root, FOLDER, folder), { withFileTypes: true }).catch(() => []);
    const visits = entries.map(async (entry) => {
      const name = join(folder, entry.name);
      const isState = folder === "" && name.startsWith(".") && name !== ".bin" && name !== ".pnpm";
      if (isState || GENERATED.test(name)) return;
      if (entry.isDirectory()) folders.push(name);
      else if ((await lstat(join(root, FOLDER, name))).mtimeMs > since) edited.push(join(FOLDER, name));
    });
    await Promise.allSettled(visits);
  }
  return edited.sort();
}
