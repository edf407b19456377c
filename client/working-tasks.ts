import type { RunFolder } from "../project/records/run-folder.js";
import type { RunProgress } from "../protocol/runs/progress.js";
import type { TaskStatusLine } from "../protocol/wording/tasks.js";
import { TranscriptFeed } from "./transcript-feed.js";

const LINE_CHARS = 400;

/** Follows the transcripts of the tasks that are under way, which alone tell what those do and have cost. */
export class WorkingTasks {
  readonly activities = new Map<string, TaskStatusLine>();
  private readonly folder: RunFolder;
  private readonly transcripts = new Map<string, TranscriptFeed>();

  constructor(folder: RunFolder) {
    this.folder = folder;
  }

  /** Updates {@link activities}, and the usage in `progress`. */
  async read(progress: RunProgress): Promise<void> {
    const { transcripts, activities } = this;
    activities.clear();
    for (const id of transcripts.keys()) if (!progress.unfinished.has(id)) transcripts.delete(id);
    for (const id of progress.unfinished) {
      const task = progress.tasks.get(id);
      const transcript = transcripts.get(id) ?? new TranscriptFeed(this.folder, id);
      transcripts.set(id, transcript);
      transcript.read();
      progress.spend(id, transcript.usage);
      if (task?.state !== "working") continue;
      const output = (await transcript.output(LINE_CHARS))
        .trimEnd()
        .split(/[\r\n]/)
        .at(-1);
      activities.set(id, { toolCall: transcript.toolCall, lastToolCall: transcript.lastToolCall, output });
    }
  }
}
