// The script's `listFiles()`.

import { stat } from "node:fs/promises";
import { displayPath } from "../project/paths.js";
import { filesIn } from "../project/system/ripgrep.js";
import { messageOf } from "../protocol/errors.js";
import { formatCount } from "../protocol/text.js";
import { completedWith, failedWith, type Listing, type ListingCall, type Outcome } from "../protocol/work/calls.js";
import type { Basis } from "../protocol/work/changes.js";
import { runScope } from "./permissions/approval.js";
import { Guard } from "./permissions/guard.js";
import { Refusal } from "./permissions/refusal.js";
import type { FileReader } from "./run-context.js";
import { requireKind } from "./tools/tool.js";

const MAX_FILES = 100_000;

async function list(run: FileReader, path: string): Promise<Listing> {
  const guard = new Guard(run.setup.permissions, runScope(run, run.cwd));
  const root = guard.checkRead(run.relocate?.(path) ?? path);
  requireKind(root, path, "file or directory");
  const files: Listing["files"] = [];
  for await (const file of filesIn(root)) {
    const stats = await stat(file).catch(() => undefined);
    if (stats) files.push({ path: displayPath(guard.workspace, file), bytes: stats.size });
    if (files.length > MAX_FILES)
      throw new Error(`it has more than ${formatCount(MAX_FILES)} files. Name a smaller folder.`);
  }
  return { path, files };
}

export async function listFiles(run: FileReader, { path }: ListingCall, basis?: Basis): Promise<Outcome> {
  try {
    return { ...completedWith(await list(run, path)), basis };
  } catch (error) {
    return failedWith(
      "invalid",
      `Cannot list ${path}: ${error instanceof Refusal ? error.explanation : messageOf(error)}`,
    );
  }
}

/** The paths that have been added or removed since the listing was made. */
export async function changesToListing(run: FileReader, { path, files }: Listing): Promise<string[]> {
  const now = await list(run, path).catch(() => ({ files: [] }));
  const changed = new Set(files.map((file) => file.path));
  for (const file of now.files) if (!changed.delete(file.path)) changed.add(file.path);
  return [...changed];
}
