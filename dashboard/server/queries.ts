// What the page reads.
import { basename } from "node:path";
import { listScripts } from "../../client/saved.js";
import { temporalPage } from "../../client/temporal-page.js";
import { TranscriptFeed } from "../../client/transcript-feed.js";
import { EITHER, findRun } from "../../project/records/catalog.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { UsageError } from "../../protocol/errors.js";
import { sectionsOf } from "../../protocol/wording/transcript.js";
import type { DatedEntry } from "../../protocol/work/transcript.js";
import type { Transcript, Workflow } from "../api.js";
import { readChanges } from "../views/changes.js";
import { fitSteps, plainOutput } from "../views/steps.js";
import { OverviewReader } from "./overview.js";
import { rootOf } from "./projects.js";
import { Recent } from "./recent.js";
import { RunUpdates } from "./run-updates.js";

const OUTPUT_CHARS = 20_000;

export class Queries {
  private readonly overview = new OverviewReader();
  private readonly runs = new Recent<RunUpdates>();
  private readonly transcripts = new Recent<{ feed: TranscriptFeed; entries: DatedEntry[] }>();

  /** Returns `undefined` for a path that names no query. */
  async answer(path: string, parameters: URLSearchParams): Promise<unknown> {
    const given = (name: string): string => parameters.get(name) ?? "";
    const root = (): string => rootOf(given("project"));
    const folder = (): RunFolder => findRun(root(), given("run"), EITHER);
    switch (path) {
      case "/api/overview":
        return this.overview.read();
      case "/api/workflows":
        return listScripts({ cwd: root() }).scripts satisfies Workflow[];
      case "/api/run": {
        const found = folder();
        const update = await this.runs.get(found.path, () => new RunUpdates(found)).since(given("cursor"));
        return { ...update, temporalUrl: temporalPage(found.runId) ?? null };
      }
      case "/api/transcript":
        return this.transcript(folder(), given("task"), Number(given("from")));
      case "/api/changes":
        return readChanges(folder(), { task: given("task") || undefined, turn: Number(given("turn")) || undefined });
      default:
        return undefined;
    }
  }

  private async transcript(folder: RunFolder, task: string, from: number): Promise<Transcript> {
    if (basename(task) !== task) throw new UsageError(`There is no such task in ${folder.runId}.`);
    const { feed, entries } = this.transcripts.get(folder.transcriptPath(task), () => ({
      feed: new TranscriptFeed(folder, task),
      entries: [],
    }));
    for (const entry of feed.read()) entries.push(entry);
    const { steps, isCut } = fitSteps(folder.keyMask().json(sectionsOf(entries).slice(from)));
    const draft = feed.draft();
    // A job's log is masked only when the job ends.
    const output = folder.keyMask().text(plainOutput(await feed.output(OUTPUT_CHARS)));
    const read = new Set(entries.map((entry) => entry.kind === "note" && entry.order));
    const messages = folder.controls().read();
    const unread = messages.flatMap((one) =>
      one.kind === "send" && one.task === task && !read.has(one.id) ? one.text : [],
    );
    return { steps, isCut, draft, output, unread };
  }
}
