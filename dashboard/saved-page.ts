// `show --html`: the dashboard's views of one run, with their data in the same file.

import { displayPath } from "../project/paths.js";
import { EITHER, findRun } from "../project/records/catalog.js";
import { sectionsOf } from "../protocol/wording/transcript.js";
import { type Dated, EMBEDDED, type RunView } from "./api.js";
import { pageDocument } from "./document.js";
import { readChanges } from "./views/changes.js";
import { pageJson } from "./views/json.js";
import { RunReader } from "./views/run-reader.js";
import { fitSteps } from "./views/steps.js";

/** The total size of the transcripts, limited so that a browser can open the file. */
const TRANSCRIPT_CHARS = 30_000_000;
/** Each task's own diff takes several runs of git. */
const TASKS_WITH_DIFFS = 100;

export function defaultPagePath(cwd: string, id: string): string {
  return displayPath(cwd, findRun(cwd, id, EITHER).file("page"));
}

/** Yields one piece for each task, so that only one transcript is in memory at a time. */
export async function* savedPage(cwd: string, id: string): AsyncGenerator<string> {
  const folder = findRun(cwd, id, EITHER);
  // Records of format 1 were written unmasked, and a page is made to be shared.
  const keyMask = folder.keyMask();
  const embed = (name: string, value: unknown): string =>
    `<script type="application/json" id="${encodeURIComponent(name)}">${pageJson(keyMask.json(value))}</script>\n`;
  const view = await new RunReader(folder).view();
  const { start, end } = pageDocument({ isLive: false });
  yield start;
  // A run that stands still gives the same file each time.
  const now = view.state.isAtWork ? Date.now() : view.facts.createdAt;
  yield embed(EMBEDDED.run, { now, data: view } satisfies Dated<RunView>);
  yield embed(EMBEDDED.changes(), await readChanges(folder));
  for (const { id: task } of view.tasks) {
    const sections = sectionsOf(keyMask.json(folder.transcript(task)));
    yield embed(EMBEDDED.transcript(task), fitSteps(sections, TRANSCRIPT_CHARS / view.tasks.length));
  }
  for (const { id: task } of view.tasks.filter(({ hasChanges }) => hasChanges).slice(0, TASKS_WITH_DIFFS))
    yield embed(EMBEDDED.changes(task), await readChanges(folder, { task }));
  yield end;
}
