import { existsSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { JournalEntry } from "../../protocol/runs/journal.js";
import { type Fleet, RECORD_FORMAT, type RunManifest, type RunSetup, type Setup } from "../../protocol/runs/run.js";
import type { DatedEntry } from "../../protocol/work/transcript.js";
import { BatchRecords } from "../batches/records.js";
import { ChangeLog } from "../changes/change-log.js";
import { UserCommands } from "../changes/user-commands.js";
import { JobFolder, jobsIn } from "../jobs.js";
import { KeyMask } from "../key-mask.js";
import { listFolder, readJson } from "../system/files.js";
import { RecordsGoneError } from "../system/folders.js";
import { type Lines, readLines } from "../system/json-lines.js";
import { Lock } from "../system/lock.js";
import type { LockHolder } from "../system/lock-generations.js";
import { Worktrees } from "../worktrees/worktrees.js";
import { ActivityWorkers } from "./activity-workers.js";
import { ControlStore } from "./control-store.js";
import { Draft } from "./draft.js";

export const RECORD_FOLDERS = {
  run: join(".stepcode", "workflows", "runs"),
  session: join(".stepcode", "workflows", "sessions"),
};
export type RecordKind = keyof typeof RECORD_FOLDERS;

const FILES = {
  manifest: "stepflow.json",
  setup: "setup.json",
  a2a: "a2a.json",
  events: "events.jsonl",
  journal: "journal.jsonl",
  result: "result.json",
  resultText: "result.md",
  page: "run.html",
  evidence: "evidence.jsonl",
  changes: "changes.jsonl",
  contents: "contents",
  places: "places.json",
  cleaned: "cleaned.json",
  controls: "orders",
  workerLog: "worker.log",
  transcripts: "transcripts",
  drafts: "drafts",
  workTimes: "work-times",
  samples: "samples",
  batches: "batches",
  jobs: "jobs",
  userCommands: "user-commands",
  images: "images",
  payloads: "payloads",
  notified: "notified",
} as const;

/**
 * The records of one run or session. Any process may read them. Only the holder of {@link lock} writes them, except for
 * control messages, the marks of notifications and the files of a fleet's tasks.
 */
export class RunFolder {
  readonly path: string;
  readonly runId: string;
  readonly projectRoot: string;
  readonly isSession: boolean;
  readonly lock: Lock;
  /** Held by a chat, so that the session's worker stays for the next message. */
  readonly viewerLock: Lock;
  /** Held by `stop`, so that a waiting `resume` does not take {@link lock} first when the worker is killed. */
  readonly stopLock: Lock;
  readonly activityWorkers: ActivityWorkers;
  readonly batches: BatchRecords;
  private changeLog: ChangeLog | undefined;

  constructor(path: string) {
    this.path = path;
    this.runId = basename(path);
    this.projectRoot = resolve(path, "../../../..");
    this.isSession = dirname(path).endsWith(RECORD_FOLDERS.session);
    this.lock = new Lock(join(path, "locks", "run"));
    this.viewerLock = new Lock(join(path, "locks", "viewer"));
    this.stopLock = new Lock(join(path, "locks", "stop"));
    this.activityWorkers = new ActivityWorkers(join(path, "hands"));
    this.batches = new BatchRecords(this.file("batches"));
  }

  /** Returns the folder of another run or session in the same project. */
  runBeside(id: string, kind: RecordKind = "run"): RunFolder {
    return new RunFolder(join(this.projectRoot, RECORD_FOLDERS[kind], id));
  }

  file(name: keyof typeof FILES): string {
    return join(this.path, FILES[name]);
  }

  transcriptPath(task: string): string {
    return join(this.file("transcripts"), `${task}.jsonl`);
  }

  /** The copy of an image that an agent has read. */
  imagePath(id: string): string {
    return join(this.file("images"), basename(id));
  }

  manifest(): RunManifest {
    const manifest = this.required<RunManifest>("manifest");
    if (!(manifest.format <= RECORD_FORMAT)) {
      throw new UsageError(`${this.runId} was recorded by a newer stepflow. Upgrade stepflow to open it.`);
    }
    return manifest;
  }

  setup(): Setup {
    return this.required("setup");
  }

  /** Masks the run's keys, as far as this process has them. */
  keyMask(): KeyMask {
    return new KeyMask(this.setup().models.keyVariables);
  }

  runSetup(): RunSetup {
    return this.required("setup");
  }

  events(offset = 0): Lines<RunEvent> {
    return readLines(this.file("events"), offset);
  }

  journal(): JournalEntry[] {
    return readLines<JournalEntry>(this.file("journal")).entries;
  }

  transcript(task: string): DatedEntry[] {
    return readLines<DatedEntry>(this.transcriptPath(task)).entries;
  }

  draft(task: string, position: number): Draft {
    return new Draft(join(this.file("drafts"), task), position);
  }

  /** The command at this position in a task's transcript. */
  job(task: string, position: string | number): JobFolder {
    return new JobFolder(join(this.file("jobs"), `${task}-${position}`));
  }

  /** The commands of one task, or of all. */
  jobs(task?: string): JobFolder[] {
    return jobsIn(this.file("jobs"), task === undefined ? "" : `${task}-`);
  }

  /** The `!` commands of the session, or of the session that started the run. */
  userCommands(): UserCommands | undefined {
    const session = this.isSession ? this.runId : this.manifest().session;
    return session === undefined
      ? undefined
      : new UserCommands(this.runBeside(session, "session").file("userCommands"));
  }

  /** The fleet that serves the run, if any. A session has none: its worker always runs on the user's machine. */
  fleet(): Fleet | undefined {
    return this.isSession ? undefined : this.setup().fleet;
  }

  /** In a fleet, held by whoever writes the task's transcript. */
  taskLock(task: string): Lock {
    return new Lock(join(this.path, "locks", "tasks", task));
  }

  /** Held while a batch is submitted or collected. */
  batchLock(): Lock {
    return new Lock(join(this.path, "locks", "batches"));
  }

  /** Every lock that has been taken in these records. */
  locks(): Lock[] {
    const locks = join(this.path, "locks");
    const single = listFolder(locks).flatMap((name) => (name === "tasks" ? [] : new Lock(join(locks, name))));
    return [
      ...single,
      ...listFolder(join(locks, "tasks")).map((task) => this.taskLock(task)),
      ...this.activityWorkers.locks(),
    ];
  }

  /** False once the records have been deleted. A session's run can be deleted while the session remains. */
  exists(): boolean {
    return existsSync(this.file("manifest"));
  }

  worker(): LockHolder | undefined {
    const holder = this.lock.holder();
    return holder?.purpose === "worker" ? holder : undefined;
  }

  controls(): ControlStore {
    return new ControlStore(this.file("controls"), this.manifest().pass);
  }

  worktrees(): Worktrees {
    return new Worktrees({
      root: this.projectRoot,
      runId: this.runId,
      records: this.path,
      isShared: this.fleet() !== undefined,
      baseCommit: this.setup().baseCommit,
      cleanedFile: this.file("cleaned"),
      createdBranches: () =>
        this.journal().flatMap((entry) =>
          entry.kind === "worktree" && entry.outcome.kind === "completed"
            ? ((JSON.parse(entry.outcome.json) as { branch?: string }).branch ?? [])
            : [],
        ),
      lock: new Lock(join(this.path, "locks", "worktrees")),
    });
  }

  /** Created once for each `RunFolder`, so that its callers share one queue. */
  get changes(): ChangeLog {
    this.changeLog ??= new ChangeLog(this);
    return this.changeLog;
  }

  /** The run's own copy of the script that is at `original`. */
  scriptCopy(original: string): string {
    return join(this.path, `script${extname(original)}`);
  }

  required<T>(name: keyof typeof FILES): T {
    const value = readJson<T>(this.file(name));
    if (value !== undefined) return value;
    if (!this.exists()) throw new RecordsGoneError(this.path);
    throw new UsageError(`${this.file(name)} is missing, so the run cannot be opened.`);
  }
}
