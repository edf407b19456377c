import { readDiff, undoChanges } from "../../client/changes.js";
import { plural } from "../../protocol/text.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, say } from "../terminal.js";
import { pathLines } from "../views/summary.js";

export interface TurnFlag {
  turn?: number;
}

export async function diff(run: string, task: string | undefined, { turn }: TurnFlag): Promise<void> {
  const { patch, notes } = await readDiff(process.cwd(), { run, turn }, task);
  if (!process.stdout.isTTY) process.stdout.write(patch);
  else if (patch.length > 0) print(patch.toString().replace(/\n$/, ""));
  say(...notes);
}

export async function undo(run: string, { turn, json }: TurnFlag & JsonFlag): Promise<void> {
  const result = await undoChanges(process.cwd(), { run, turn });
  const { undone, conflicts } = result;
  if (json) printJson(result);
  if (conflicts.length > 0) {
    say(
      "Error: Nothing was undone, because later changes overlap the ones to take back in:",
      ...pathLines(conflicts, Infinity),
      `Take those out or set them aside, and try again. To see the patch: stepflow diff ${run}`,
    );
    process.exitCode = 1;
  } else if (undone.length > 0) {
    say(`Took back the changes to ${plural(undone.length, "file")}:`, ...pathLines(undone));
  } else {
    say("There is no change to take back in the checkout.");
  }
}
