import { realpathSync } from "node:fs";
import { UsageError } from "../../protocol/errors.js";
import { loadConfig } from "../config/config.js";
import { isInside, projectRoot } from "../paths.js";
import { makePrivateFolder } from "../system/folders.js";
import { Git } from "../workspace/git.js";
import { ReplyStore, storeFolder } from "./store.js";

export const BYTES_PER_MB = 2 ** 20;

/** A stored reply makes tool calls and gives answers, so none may have come with the project's files. */
async function refuseIfSupplied(root: string, folder: string): Promise<void> {
  if (!isInside(realpathSync(root), realpathSync(folder))) return;
  const tracked = await new Git(folder).try("ls-files");
  if (tracked === "") return;
  const cause = tracked === undefined ? "which is not a git repository" : "and git tracks files in it";
  throw new UsageError(
    `The store ${folder} is inside the project, ${cause}, so it may not be your own. Set STEPFLOW_CACHE_DIR to another folder.`,
  );
}

/** The user's store, for a command that does not use its replies. */
export function userStore(cwd: string): ReplyStore {
  return new ReplyStore(storeFolder(), loadConfig(cwd).config.cache.max_size_mb * BYTES_PER_MB);
}

/** The user's store, for a run in `cwd`. Rejects if it cannot be made, or if the project could have supplied it. */
export async function openStore(cwd: string): Promise<ReplyStore> {
  makePrivateFolder(storeFolder());
  await refuseIfSupplied(projectRoot(cwd), storeFolder());
  return userStore(cwd);
}
