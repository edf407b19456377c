import { join } from "node:path";
import { planChanges, reversed } from "../../project/changes/reapply.js";
import type { TranscriptEntry } from "../../protocol/work/transcript.js";
import { authorOf, workspaceKey } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { toolSteps } from "./reads.js";

/**
 * Drops `reply` and all that follows it from the agent's conversation, and reverts the edits that its file tools made
 * from there on, so that none is made twice. An edit that later changes overlap is left in place.
 */
export async function rewind(context: TaskContext, reply: TranscriptEntry, files: string[]): Promise<void> {
  const { run, transcript } = context;
  const { changes } = run.folder;
  const { conversation } = transcript;
  const edits = toolSteps(conversation.slice(conversation.indexOf(reply))).flatMap(({ call, effect }) => {
    const { change, target = "", workspace = workspaceKey(context.workspace), seen } = effect;
    return change ? [{ change, target, workspace, seen, isFullWrite: call.name === "write_file" }] : [];
  });
  const [remaining, unread]: [string[], string[]] = [[], []];
  for (const target of new Set(edits.map((edit) => edit.target))) {
    const own = edits.filter((edit) => edit.target === target);
    const [first] = own;
    const undoing = reversed(own.map(({ change }) => change));
    if (!first || undoing.length === 0) continue;
    const { workspace, seen, isFullWrite } = first;
    const { path, before } = first.change;
    const source = changes.sourceOf(workspace);
    await changes.edit({ workspace, path, by: authorOf(context) }, async () => {
      const { writes, overlaps, notKept } = await planChanges(source, undoing);
      if (overlaps.length + notKept.length > 0 && !isFullWrite) remaining.push(target);
      return writes.get(path);
    });
    const isRestored = (await changes.contents.capture(join(source.root, path))) === before;
    const isEditedExternally = changes
      .read()
      .since(seen)
      .some(
        (set) => set.workspace === workspace && set.by.length === 0 && set.files.some((file) => file.path === path),
      );
    if (isEditedExternally && !isRestored) unread.push(target);
  }
  await transcript.add({ kind: "rewind", to: transcript.entries.indexOf(reply), files, remaining, unread });
}
