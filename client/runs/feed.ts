import { Follower } from "../../control/follow.js";
import { findRun } from "../../project/records/catalog.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { type Phase, phasesOf } from "../../protocol/runs/phases.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import type { ToolCall } from "../../protocol/work/transcript.js";
import { TranscriptFeed } from "../transcript-feed.js";

const LINE_CHARS = 400;

/** What a working agent or job is doing. */
export interface TaskStatusLine {
  toolCall?: ToolCall;
  lastToolCall?: ToolCall;
  /** The last line of a job's output. */
  output?: string;
}

/** Follows a run through its records: its events, and the transcripts of the tasks that are under way. */
export class RunFeed {
  readonly id: string;
  readonly progress = new RunProgress();
  readonly activities = new Map<string, TaskStatusLine>();
  /** When the current pass began. */
  startedAt: number | undefined;
  /** Why new agents are being held back, and until when. */
  hold: { reason: string; until: number } | undefined;
  private readonly folder: RunFolder;
  private readonly follower: Follower;
  private readonly planned: { title: string }[];
  private readonly transcripts = new Map<string, TranscriptFeed>();

  constructor(cwd: string, id: string, since: number) {
    this.id = id;
    this.folder = findRun(cwd, id);
    this.follower = new Follower(this.folder, since);
    this.planned = this.folder.runSetup().script.meta.phases ?? [];
  }

  /** Whether the run has ended, is paused, or was interrupted. */
  get isOver(): boolean {
    return this.follower.isOver;
  }

  get phases(): Phase[] {
    return phasesOf(this.progress, this.planned);
  }

  /** Returns the events since the previous call. */
  async read(): Promise<RunEvent[]> {
    const events = this.follower.read();
    for (const event of events) {
      this.progress.apply(event);
      if (event.type === "run.started") this.startedAt = event.at;
      if (event.type === "run.held") this.hold = event;
    }
    await this.readTranscripts();
    return events;
  }

  revive(): Promise<void> {
    return this.follower.revive();
  }

  transcript(task: string): TranscriptFeed {
    return new TranscriptFeed(this.folder, task);
  }

  private async readTranscripts(): Promise<void> {
    const { progress, transcripts, activities } = this;
    activities.clear();
    for (const id of transcripts.keys()) if (!progress.unfinished.has(id)) transcripts.delete(id);
    for (const id of progress.unfinished) {
      const task = progress.tasks.get(id);
      const transcript = transcripts.get(id) ?? this.transcript(id);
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
