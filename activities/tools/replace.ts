// How the file tools write, so that agents which share a workspace lose none of each other's edits.
import { relative, sep } from "node:path";
import {
  type Content,
  fingerprintOf,
  fingerprintOfBytes,
  MODES,
  modeFrom,
  statFile,
} from "../../project/changes/contents.js";
import { putFile } from "../../project/changes/reapply.js";
import { isInside, stepflowHome } from "../../project/paths.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { Lock } from "../../project/system/lock.js";
import { digest } from "../../protocol/digest.js";
import type { Effect } from "../../protocol/work/transcript.js";
import { authorOf, workspaceKey, workspaceKeys } from "../tasks/changes.js";
import type { Transcript } from "../tasks/transcript.js";
import type { ToolContext } from "./tool.js";

/** Shared by all of the user's runs on this machine, or by a fleet run's workers. Files share 256 locks between them. */
function lockOf(folder: RunFolder, real: string): Lock {
  const name = `edit-${digest(real, 2)}`;
  return folder.fleet() ? folder.taskLock(name) : new Lock(stepflowHome("locks", name));
}

/** Whether the file differs from what the agent last read or wrote. False for a file that the agent has never seen. */
function hasChanged({ conversation, entries, openedAt }: Transcript, path: string, real: string): boolean {
  const lastSeen = conversation.findLast((entry) => entry.kind === "tool" && entry.effect?.knows?.path === path);
  if (lastSeen?.kind === "tool") return lastSeen.effect?.knows?.fingerprint !== fingerprintOf(real);
  return entries.slice(openedAt).some((entry) => entry.kind === "rewind" && entry.unread.includes(path));
}

/**
 * Replaces the file with the text that `compose` returns, with no other agent's edit in between. `compose` is told
 * whether the file has changed since the agent saw it. It sets `isKnown` if the agent has seen all of the new text.
 */
export async function replaceText(
  context: ToolContext,
  real: string,
  compose: (isChanged: boolean) => Promise<{ text: string; isKnown: boolean }>,
): Promise<void> {
  const { run, transcript, effect } = context;
  const { changes } = run.folder;
  const own = workspaceKey(context.workspace);
  const target = relative(changes.rootOf(own), real);
  // A worktree may lie inside the checkout, as in a fleet, so the checkout is tried last.
  const workspace = workspaceKeys(context.workspace).findLast((key) => isInside(changes.rootOf(key), real));
  const path = relative(changes.rootOf(workspace ?? own), real);
  effect.target = target;
  if (workspace !== own) effect.workspace = workspace;
  let knows: Effect["knows"];
  const decide = async (): Promise<Content> => {
    const composed = await compose(hasChanged(transcript, target, real));
    const [stats, bytes] = [statFile(real), Buffer.from(composed.text)];
    if (composed.isKnown) knows = { path: target, fingerprint: fingerprintOfBytes(bytes) };
    return { mode: stats ? modeFrom(stats) : MODES.file, bytes };
  };
  await lockOf(run.folder, real).hold(
    async () => {
      if (workspace !== undefined && !path.split(sep).includes(".git") && !changes.isExcluded(workspace, path))
        effect.change = await changes.edit({ workspace, path, by: authorOf(context), step: context.position }, decide);
      else await putFile(sep, real, await decide());
    },
    { whileHeld: () => context.control.throwIfShouldStop() },
  );
  effect.knows = knows;
}
