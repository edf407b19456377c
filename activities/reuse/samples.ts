import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createDurably, unlessMissing } from "../../project/system/files.js";
import type { TaskContext } from "../tasks/context.js";

/** Returns whether the sample is this task's. Its file is created atomically, so no two tasks of a run get the same. */
async function claim({ run, task }: TaskContext, request: string, sample: number): Promise<boolean> {
  const path = join(run.folder.file("samples"), `${request.slice(0, 16)}-${sample}`);
  const owner = unlessMissing(() => readFileSync(path, "utf8"));
  return owner === undefined ? createDurably(path, task.id) : owner === task.id;
}

/**
 * Numbers the agents of a run that begin with the same `request`, so that each has stored replies of its own. The task
 * gets the number that it had in an `earlier` run if it can, so identical calls in a pipeline do not swap answers.
 */
export async function claimSample(context: TaskContext, request: string, earlier?: number): Promise<number> {
  if (earlier !== undefined && (await claim(context, request, earlier))) return earlier;
  let sample = context.task.reuse?.occurrence ?? 0;
  while (!(await claim(context, request, sample))) sample++;
  return sample;
}
