import { Follower } from "../../control/follow.js";
import { findRun } from "../../project/records/catalog.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { type Phase, phasesOf } from "../../protocol/runs/phases.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import type { TaskStatusLine } from "../../protocol/wording/tasks.js";
import { TranscriptFeed } from "../transcript-feed.js";
import { WorkingTasks } from "../working-tasks.js";

/** Follows a run through its records: its events, and the transcripts of the tasks that are under way. */
export class RunFeed {
  readonly id: string;
  readonly progress = new RunProgress();
  /** When the current pass began. */
  startedAt: number | undefined;
  /** Why new agents are being held back, and until when. */
  hold: { reason: string; until: number } | undefined;
  private readonly folder: RunFolder;
  private readonly follower: Follower;
  private readonly planned: { title: string }[];
  private readonly working: WorkingTasks;

  constructor(cwd: string, id: string, since: number) {
    this.id = id;
    this.folder = findRun(cwd, id);
    this.follower = new Follower(this.folder, since);
    this.working = new WorkingTasks(this.folder);
    this.planned = this.folder.runSetup().script.meta.phases ?? [];
  }

  /** Whether the run has ended, is paused, or was interrupted. */
  get isOver(): boolean {
    return this.follower.isOver;
  }

  get activities(): Map<string, TaskStatusLine> {
    return this.working.activities;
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
    await this.working.read(this.progress);
    return events;
  }

  revive(): Promise<void> {
    return this.follower.revive();
  }

  transcript(task: string): TranscriptFeed {
    return new TranscriptFeed(this.folder, task);
  }
}
