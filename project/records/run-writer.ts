import { rm } from "node:fs/promises";
import { resolve } from "node:path";
import pLimit from "p-limit";
import { messageOf } from "../../protocol/errors.js";
import type { RecordBatch } from "../../protocol/runs/activities.js";
import type { ControlMessage } from "../../protocol/runs/control.js";
import type { RunEvent, RunEventBody } from "../../protocol/runs/events.js";
import type { JournalEntry } from "../../protocol/runs/journal.js";
import type { RunProgress } from "../../protocol/runs/progress.js";
import { statusOf } from "../../protocol/runs/report.js";
import type { Ending } from "../../protocol/runs/run.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import { applyEvent, stateAfter } from "../../protocol/sessions/reducer.js";
import { requestKey } from "../../protocol/sessions/requests.js";
import type { SessionState } from "../../protocol/sessions/state.js";
import { someOf } from "../../protocol/text.js";
import type { StaleCall } from "../../protocol/work/changes.js";
import { cancelBatches } from "../batches/cancel.js";
import { awaitingPutBack, putTestsBack } from "../checks/check-record.js";
import { killJobs } from "../jobs.js";
import type { KeyMask } from "../key-mask.js";
import { sandboxFolder } from "../paths.js";
import { cancelRemoteTasks } from "../remote-agents/cancel.js";
import { writeDurably, writeJson } from "../system/files.js";
import { LineWriter } from "../system/json-lines.js";
import { relocated, relocator } from "./places.js";
import { readProgress, reportSoFar } from "./report.js";
import type { RunFolder } from "./run-folder.js";
import { writeSarif } from "./sarif-file.js";

/** A JSON Lines file that skips any entry whose key it already holds. */
class DeduplicatedLines<T> {
  private readonly writer: LineWriter<T>;
  private readonly keyOf: (entry: T) => string;
  readonly keys: Set<string>;

  constructor({ writer, entries }: { writer: LineWriter<T>; entries: T[] }, keyOf: (entry: T) => string) {
    this.writer = writer;
    this.keyOf = keyOf;
    this.keys = new Set(entries.map(keyOf));
  }

  /** Appends the entries that are new, and then calls `onWritten` for each. */
  async add(entries: readonly T[], onWritten?: (entry: T) => void): Promise<void> {
    const fresh = new Map(entries.map((entry) => [this.keyOf(entry), entry]));
    for (const key of fresh.keys()) if (this.keys.has(key)) fresh.delete(key);
    if (fresh.size === 0) return;
    await this.writer.append([...fresh.values()]);
    for (const [key, entry] of fresh) {
      this.keys.add(key);
      onWritten?.(entry);
    }
  }

  close(): Promise<void> {
    return this.writer.close();
  }
}

/** A session never ends, so whatever would end a run pauses a session instead. */
function asPause(ending: Ending): Ending {
  if (ending.kind === "paused") return ending;
  return { kind: "paused", reason: ending.kind === "failed" ? ending.error : "Its workflow was ended from outside." };
}

/** The part of {@link RunWriter} that a task uses. */
export type TaskRecords = Pick<RunWriter, "folder" | "pass" | "state" | "emit" | "hasEmitted" | "warn">;

/** Writes the current pass of a run, or a session. The caller holds its lock. Every method is safe to repeat. */
export class RunWriter {
  readonly folder: RunFolder;
  readonly pass: number;
  /** The state computed from the events on disk. */
  readonly state: SessionState;
  /** This writer has recorded the end of the pass. */
  hasEnded = false;
  /** Called for each new event, once it is on disk. */
  onEvent: (event: RunEvent) => void = () => undefined;
  private readonly keyMask: KeyMask;
  private readonly writes = pLimit(1);
  private readonly journal: DeduplicatedLines<JournalEntry>;
  private readonly events: DeduplicatedLines<RunEvent>;
  /** The script's result as JSON, kept in memory for {@link end}. After a crash, the script returns it again. */
  private returned: string | undefined;

  private constructor(
    folder: RunFolder,
    journal: DeduplicatedLines<JournalEntry>,
    events: DeduplicatedLines<RunEvent>,
    state: SessionState,
  ) {
    this.state = state;
    this.folder = folder;
    this.pass = folder.manifest().pass;
    this.keyMask = folder.keyMask();
    this.journal = journal;
    this.events = events;
  }

  static async open(folder: RunFolder): Promise<RunWriter> {
    const journal = LineWriter.open<JournalEntry>(folder.file("journal"));
    const events = LineWriter.open<RunEvent>(folder.file("events"));
    const writer = new RunWriter(
      folder,
      new DeduplicatedLines(journal, ({ kind, id, pass }) => `${pass}/${kind}/${id}`),
      new DeduplicatedLines(events, ({ id }) => id),
      stateAfter(events.entries),
    );
    await writer.emit("started", { type: "run.started", pass: writer.pass });
    return writer;
  }

  /** Opens a writer, calls `write`, and closes the writer. For commands, which write only once. */
  static async once(folder: RunFolder, write: (writer: RunWriter) => Promise<unknown>): Promise<void> {
    const writer = await RunWriter.open(folder);
    await write(writer).finally(() => writer.close());
  }

  record({ journal, events, returned }: RecordBatch): Promise<void> {
    this.returned = returned === undefined ? this.returned : this.keyMask.text(returned);
    return this.writes(async () => {
      await this.journal.add(journal);
      await this.events.add(this.keyMask.json(events), (event) => {
        applyEvent(this.state, event);
        this.onEvent(event);
      });
    });
  }

  get eventCount(): number {
    return this.events.keys.size;
  }

  get journalLength(): number {
    return this.journal.keys.size;
  }

  /** Writes an event from outside the workflow, once for each `key` in a pass. */
  emit(key: string, body: RunEventBody): Promise<void> {
    return this.record({ journal: [], events: [{ ...body, id: `${this.pass}/${key}`, at: Date.now() }] });
  }

  /** Writes the events that a fleet's activity workers have posted. */
  collectPosted(): Promise<void> {
    return this.folder.activityWorkers.collect((events) => this.record({ journal: [], events }));
  }

  hasEmitted(key: string): boolean {
    return this.events.keys.has(`${this.pass}/${key}`);
  }

  /** The control messages, without the requests that have been served. */
  unserved(controls: ControlMessage[]): ControlMessage[] {
    return controls.filter(({ id }) => !this.hasEmitted(requestKey(id)));
  }

  warn(text: string): Promise<void> {
    return this.emit(`warning/${text}`, { type: "warning", text });
  }

  /** Records `calls` as the stale results, unless `progress` already has the same list. */
  async listStale(calls: StaleCall[], progress: RunProgress): Promise<void> {
    if (JSON.stringify(calls) !== JSON.stringify(progress.stale))
      await this.emit(`stale/${Date.now()}`, { type: "stale", calls });
    progress.stale = calls;
  }

  /** Saves the worktrees' unfinished work into the records, so that the run can be resumed elsewhere. */
  saveWorktrees(): Promise<void> {
    return this.folder
      .worktrees()
      .saveAll((error) => this.warn(`A worktree's changes are not saved: ${messageOf(error)}`));
  }

  /**
   * Pauses the run, or else ends its pass: kills its commands, cancels its batches and remote tasks, commits its
   * worktrees and writes its result. Does nothing if the pass has already ended.
   */
  async end(given: Ending, findStale?: () => Promise<StaleCall[]>): Promise<void> {
    const { folder } = this;
    const ending = folder.isSession ? asPause(given) : given;
    const { paused, ...manifest } = folder.manifest();
    if (manifest.ended) return;
    if (ending.kind === "paused") {
      const { reason, flags } = paused ?? ending;
      await folder.changes.notePause();
      await this.saveWorktrees();
      await this.warnOfTestsTakenOut();
      await this.exportFindings("paused");
      await this.emit(`paused/${manifest.revision}`, { type: "run.paused", reason });
      await writeJson(folder.file("manifest"), { ...manifest, paused: { reason, flags } });
      return;
    }
    await folder.activityWorkers.endAll();
    const warn = (text: string): Promise<void> => this.warn(text);
    await Promise.all([
      this.endJobs(),
      this.collectPosted(),
      cancelBatches(folder, warn),
      cancelRemoteTasks(folder, warn),
    ]);
    // A model call that is being dropped may still add a file, which is no reason to fail the run.
    await rm(folder.file("drafts"), { recursive: true, force: true }).catch(() => undefined);
    const stale = ending.kind === "returned" ? await findStale?.() : undefined;
    if (folder.changes.read().open.size > 0) await folder.changes.catchUp({ onlyOpen: true });
    const branches = await folder
      .worktrees()
      .settle((error) => this.warn(`A worktree's changes are not committed: ${messageOf(error)}`));
    if (ending.kind === "failed") await this.emit("failed", { type: "failure", label: "run", error: ending.error });

    const progress = readProgress(folder);
    if (stale) await this.listStale(stale, progress);
    await this.exportFindings(statusOf(ending, progress), progress);
    // A failed export changes the status.
    const status = statusOf(ending, progress);
    const returned = ending.kind === "returned" ? this.returned : "null";
    if (returned === undefined) throw new Error("The script's result has not reached this worker.");
    const relocate = relocator(folder, { ownOnly: true });
    const json = relocate ? JSON.stringify(relocated(JSON.parse(returned) as unknown, relocate)) : returned;
    const [before, after] = JSON.stringify({ ...reportSoFar(folder, progress, status), branches }).split(
      '"value":null',
    );
    await Promise.all([
      writeDurably(folder.file("result"), [`${before}"value":`, json, `${after}\n`]),
      json.startsWith('"')
        ? writeDurably(folder.file("resultText"), JSON.parse(json) as string)
        : rm(folder.file("resultText"), { force: true }),
      this.emit(`ended/${status}`, { type: "run.ended", status }),
    ]);
    await writeJson(folder.file("manifest"), { ...manifest, ended: { status, at: new Date().toISOString() } });
    this.hasEnded = true;
  }

  private async warnOfTestsTakenOut(): Promise<void> {
    const paths = this.folder.jobs().flatMap((job) => awaitingPutBack(job)?.setAside.map(({ path }) => path) ?? []);
    if (paths.length > 0)
      await this.warn(
        `A check has taken the new tests out of ${someOf(paths)}. \`resume\` or \`stop\` puts them back.`,
      );
  }

  /** Writes the SARIF file, if the run has one. A run whose file cannot be written is not complete. */
  private async exportFindings(status: RunStatus, known?: RunProgress): Promise<void> {
    const { folder } = this;
    const { sarif } = folder.setup();
    if (sarif === undefined) return;
    const progress = known ?? readProgress(folder);
    await writeSarif(resolve(folder.projectRoot, sarif), reportSoFar(folder, progress, status)).catch(async (cause) => {
      const failure = { label: "--sarif", error: `${sarif} cannot be written: ${messageOf(cause)}` };
      if (status === "paused") return this.warn(failure.error);
      await this.emit("sarif", { type: "failure", ...failure });
      progress.failures.push({ task: null, ...failure });
    });
  }

  /**
   * Kills the run's commands, puts back the tests that they had taken out, masks the logs of those that no worker saw
   * end, and removes the sandbox's files.
   */
  private async endJobs(): Promise<void> {
    const jobs = this.folder.jobs();
    const unfinished = jobs.filter((job) => job.state().kind !== "exited");
    await killJobs(jobs);
    await putTestsBack(this, jobs);
    for (const job of unfinished) await this.keyMask.file(job.outputPath);
    // A command may have left a folder that cannot be entered, which is no reason to fail the run.
    await rm(sandboxFolder(this.folder.runId), { recursive: true, force: true }).catch(() => undefined);
  }

  close(): Promise<void> {
    return this.writes(async () => {
      await Promise.all([this.journal.close(), this.events.close()]);
    });
  }
}
