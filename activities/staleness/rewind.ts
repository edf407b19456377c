import { join } from "node:path";
import { planChanges, reversed } from "../../project/changes/reapply.js";
import { combine } from "../../protocol/work/changes.js";
import type { TranscriptEntry } from "../../protocol/work/transcript.js";
import { authorOf, keyOf } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/task.js";
import { toolSteps } from "./reads.js";

/**
 * Drops `reply` and all that came after it from the agent's conversation, and takes back the edits that its file tools
 * made from there on, so that none is made twice. An edit that someone has since built on stays.
 */
export async function rewind(context: TaskContext, reply: TranscriptEntry, files: string[]): Promise<void> {
  const { run, transcript } = context;
  const { changes } = run.folder;
  const workspace = keyOf(context.workspace);
  const source = { root: changes.rootOf(workspace), stores: [changes.contents] };
  const { conversation } = transcript;
  const edits = toolSteps(conversation.slice(conversation.indexOf(reply))).flatMap(({ call, effect }) =>
    effect.change ? [{ ...effect.change, seen: effect.seen, isWhole: call.name === "write_file" }] : [],
  );
  const [remaining, unread]: [string[], string[]] = [[], []];
  for (const path of combine(edits).keys()) {
    const own = edits.filter((edit) => edit.path === path);
    await changes.edit({ workspace, path, by: authorOf(context) }, async () => {
      const { writes, overlaps, notKept } = await planChanges(source, reversed(own));
      if (overlaps.length + notKept.length > 0 && !own[0]?.isWhole) remaining.push(path);
      return writes.get(path);
    });
    const isRestored = (await changes.contents.capture(join(source.root, path))) === own[0]?.before;
    const isByHand = changes
      .read()
      .since(own[0]?.seen ?? 0)
      .some(
        (set) => set.workspace === workspace && set.by.length === 0 && set.files.some((file) => file.path === path),
      );
    if (isByHand && !isRestored) unread.push(path);
  }
  await transcript.add({ kind: "rewind", to: transcript.entries.indexOf(reply), files, remaining, unread });
}
