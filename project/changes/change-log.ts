import { existsSync, realpathSync } from "node:fs";
import { basename, join, relative } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { digest } from "../../protocol/digest.js";
import type { Fleet, Setup } from "../../protocol/runs/run.js";
import {
  type Acceptance,
  type Author,
  CHECKOUT,
  type ChangeEntry,
  type Command,
  type FileChange,
  type FileVersion,
} from "../../protocol/work/changes.js";
import { JobFolder } from "../jobs.js";
import type { KeyMask } from "../key-mask.js";
import { isInside, stepflowHome } from "../paths.js";
import { unlessMissing } from "../system/files.js";
import { LineWriter, readLines } from "../system/json-lines.js";
import { Lock } from "../system/lock.js";
import { attribute, type Span, spanOfAbandoned, spanOfCall, spanOfJob } from "./attribution.js";
import { type Content, Contents } from "./contents.js";
import { ChangeHistory, commandKey } from "./history.js";
import { isReverted, putFile, type Source } from "./reapply.js";
import type { UserCommands } from "./user-commands.js";
import { takeVersion } from "./version.js";

const RECORDS = ["runs", "sessions", "worktrees"].map((name) => join(".stepcode", "workflows", name));
const DRAFT = /(^|\/)\.stepflow-\w{16}\.draft$/;

/** The part of a run's folder that its change log needs. */
interface Records {
  readonly path: string;
  readonly projectRoot: string;
  file(name: "changes" | "contents" | "jobs"): string;
  transcriptPath(task: string): string;
  setup(): Setup;
  keyMask(): KeyMask;
  fleet(): Fleet | undefined;
  userCommands(): UserCommands | undefined;
  worktrees(): { folder: string; pathsAwaitingSetup(key: string): string[] };
}

interface Observation {
  /** The id of a call that has just returned, for a call that is not a job. */
  ended?: string;
  /** No worker has been watching the open commands. */
  isUnwatched?: boolean;
  isCopy?: boolean;
}

/** Records every change to the files of a run's workspaces, and who made it. */
export class ChangeLog {
  readonly contents: Contents;
  private readonly records: Records;
  private readonly state = new ChangeHistory();
  private readonly appends = pLimit(1);
  private readonly lockQueue = pLimit(1);
  private readonly queues = new Map<string, LimitFunction>();
  /** By workspace, the queued observation that has not started yet. Later callers share it. */
  private readonly waiting = new Map<string, Promise<void>>();
  /** The commands that this process began, and whose end it therefore notices at once. */
  private readonly watched = new Set<string>();
  /** Serializes access among a fleet's workers. Unset outside a fleet. */
  private readonly lock: Lock | undefined;
  private readonly ownPaths: string[];
  private openedWorktrees: ReturnType<Records["worktrees"]> | undefined;
  private offset = 0;

  constructor(records: Records) {
    const { projectRoot, path } = records;
    this.records = records;
    this.contents = new Contents(records.file("contents"), records.keyMask());
    this.lock = records.fleet() && new Lock(join(path, "locks", "changes"));
    this.ownPaths = [...RECORDS, relative(projectRoot, stepflowHome()), ...(records.setup().ownFiles ?? [])];
  }

  /** The workspace's root, with symbolic links resolved if it exists. */
  rootOf(workspace: string): string {
    const root = workspace === CHECKOUT ? this.records.projectRoot : join(this.worktrees.folder, workspace);
    return unlessMissing(() => realpathSync.native(root)) ?? root;
  }

  sourceOf(workspace: string): Source {
    return { root: this.rootOf(workspace), stores: [this.contents] };
  }

  /** The number of the last line that this process has read or written. */
  get position(): number {
    return this.state.position;
  }

  read(): ChangeHistory {
    const { entries, end } = readLines<ChangeEntry>(this.records.file("changes"), this.offset);
    this.offset = end;
    for (const entry of entries) this.state.apply(entry);
    return this.state;
  }

  isExcluded(workspace: string, path: string): boolean {
    if (DRAFT.test(path)) return true;
    if (workspace !== CHECKOUT) return false;
    return this.state.excluded.has(path) || this.ownPaths.some((own) => path === own || path.startsWith(`${own}/`));
  }

  /** Stops recording changes to `file`, which must be a real path. Does nothing for a file outside the checkout. */
  async exclude(file: string): Promise<void> {
    const root = this.rootOf(CHECKOUT);
    const path = relative(root, file);
    if (!isInside(root, file) || this.isExcluded(CHECKOUT, path)) return;
    await this.serialized(CHECKOUT, () => this.append([{ kind: "exclude", path }]));
  }

  /** Notes that the script imports `file`, which must be a real path. */
  async noteImport(file: string): Promise<void> {
    const root = this.rootOf(CHECKOUT);
    const path = relative(root, file);
    if (!isInside(root, file) || this.read().imported.has(path)) return;
    await this.serialized(CHECKOUT, () => this.append([{ kind: "import", path }]));
  }

  async accept(acceptance: Acceptance): Promise<void> {
    if (acceptance.tasks.length > 0)
      await this.serialized(CHECKOUT, () => this.append([{ kind: "accept", ...acceptance }]));
  }

  async notePause(): Promise<void> {
    if (this.read().pausedAt === undefined)
      await this.serialized(CHECKOUT, () => this.append([{ kind: "pause", at: Date.now() }]));
  }

  /** Ends a pause, and marks the changes so far as made before the run was taken up again. */
  async noteResume(): Promise<void> {
    const history = this.read();
    if (history.pausedAt !== undefined || history.since(history.resumedAt).length > 0)
      await this.serialized(CHECKOUT, () => this.append([{ kind: "resume" }]));
  }

  /** Takes a version of the workspace, and records what has changed since the last one. */
  observe(workspace: string): Promise<void> {
    const next =
      this.waiting.get(workspace) ??
      this.queueOf(workspace)(() => {
        this.waiting.delete(workspace);
        return this.locked(() => this.compare(workspace, {}));
      });
    this.waiting.set(workspace, next);
    return next;
  }

  /** Attributes changes from now on to the command. A command that has a job stays open until that job ends. */
  async begin(command: Command): Promise<{ isCompared: boolean }> {
    const { workspace } = command;
    await this.observe(workspace);
    this.watched.add(commandKey(command));
    await this.serialized(workspace, () => this.append([{ kind: "begin", ...command }]));
    return { isCompared: this.state.of(workspace).baseline !== undefined || !existsSync(this.rootOf(workspace)) };
  }

  async end(command: Command): Promise<void> {
    const { id, workspace, hasJob } = command;
    if (this.read().open.has(commandKey(command)))
      await (hasJob
        ? this.observe(workspace)
        : this.serialized(workspace, () => this.compare(workspace, { ended: id })));
    this.watched.delete(commandKey(command));
  }

  /** Records what has changed in each workspace that is known, or with `onlyOpen`, in those that have an open command. */
  async catchUp({ onlyOpen, isCopy }: { onlyOpen?: boolean; isCopy?: boolean } = {}): Promise<void> {
    for (const [workspace, { lastCommand, baseline }] of this.read().workspaces) {
      if (onlyOpen && this.state.openIn(workspace).length === 0) continue;
      const isVersioned = lastCommand > 0 || baseline !== undefined;
      await this.serialized(workspace, () => this.compare(workspace, { isUnwatched: true, isCopy }, isVersioned));
    }
  }

  /**
   * Changes one file, with no `git status` unless a command is running. `decide` returns the file's new content, `null`
   * to remove it, or `undefined` to leave it. No other edit comes in between, and the change is logged before it is
   * made. A `step` that was applied before a crash is not applied again.
   */
  edit(
    { workspace, path, by, step }: { workspace: string; path: string; by: Author; step?: string },
    decide: () => Promise<Content | null | undefined>,
  ): Promise<FileChange | undefined> {
    const record = (authors: Author[], file: FileChange, own?: string): ChangeEntry[] =>
      file.before === file.after
        ? []
        : [{ kind: "changes", workspace, by: authors, files: [file], isEdit: true, step: own, at: Date.now() }];
    return this.serialized(workspace, async () => {
      if (this.spansIn(workspace, {}).some(({ until }) => until > 0)) await this.compare(workspace, {});
      const applied = step === undefined ? undefined : await this.findApplied(by.task, step);
      if (applied) return applied;
      const content = await decide();
      if (content === undefined) return undefined;
      const before = await this.contents.capture(join(this.rootOf(workspace), path));
      const change = { path, before, after: content && (await this.contents.store(content)) };
      const known = this.state.of(workspace).files.get(path);
      await this.append([
        ...(known === undefined ? [] : record([], { path, before: known, after: before })),
        ...record([by], change, step),
      ]);
      // The temporary file's name is deterministic, so retrying an edit after a crash leaves no stray file.
      const draftName = `.stepflow-${digest(`${basename(this.records.path)}/${path}`, 16)}.draft`;
      await putFile(this.rootOf(workspace), path, content, draftName).catch(async (error: unknown) => {
        await this.append(record([by], { path, before: change.after, after: before }));
        throw error;
      });
      return change;
    });
  }

  private get worktrees(): ReturnType<Records["worktrees"]> {
    this.openedWorktrees ??= this.records.worktrees();
    return this.openedWorktrees;
  }

  /**
   * The step's change, if it was really applied. After a crash between logging an edit and writing it, the file's next
   * logged change reverts the edit.
   */
  private async findApplied(task: string, step: string): Promise<FileChange | undefined> {
    const set = this.state.lastEdits.get(task);
    const change = set?.step === step ? set.files[0] : undefined;
    if (!set || !change) return undefined;
    const later = this.state
      .since(set.position)
      .flatMap(({ workspace, files }) => (workspace === set.workspace ? files : []));
    const isReversed = later.find(({ path }) => path === change.path)?.after === change.before;
    return isReversed || (await isReverted(this.sourceOf(set.workspace), change)) ? undefined : change;
  }

  private spansIn(workspace: string, { ended, isUnwatched }: Observation): Span[] {
    return this.state.openIn(workspace).map((command) => {
      if (command.hasJob) return spanOfJob(command, new JobFolder(join(this.records.file("jobs"), command.id)));
      if (isUnwatched) return spanOfAbandoned(command, this.records.transcriptPath(command.task));
      return spanOfCall(command, command.id === ended);
    });
  }

  private async compare(workspace: string, observation: Observation, isVersioned = true): Promise<void> {
    const root = this.rootOf(workspace);
    if (!existsSync(root)) return;
    // A command that ends during the scan stays open, since the scan may have missed its last changes.
    const ending = this.spansIn(workspace, observation).filter(({ isOver }) => isOver);
    const { changes, baseline } = await takeVersion({
      root,
      state: this.state.of(workspace),
      contents: this.contents,
      isExcluded: (path) => this.isExcluded(workspace, path),
      onlyKnownFiles: !isVersioned,
      hasCommands: this.state.openIn(workspace).length > 0,
    });
    // A recreated worktree lacks the files that its setup made until the setup runs again. That is not a change.
    const ofSetup = new Set(
      workspace === CHECKOUT || changes.length === 0 ? [] : this.worktrees.pathsAwaitingSetup(workspace),
    );
    const { sets, found } = attribute(
      changes.filter(({ path }) => !ofSetup.has(path)),
      {
        root,
        state: this.state.of(workspace),
        spans: this.spansIn(workspace, observation),
        userSpans: workspace === CHECKOUT && changes.length > 0 ? (this.records.userCommands()?.spans() ?? []) : [],
        pausedAt: this.state.pausedAt,
        isCopy: observation.isCopy,
        isWatched: (command) => this.watched.has(commandKey(command)),
      },
    );
    const files = [...found, ...changes.filter(({ path }) => ofSetup.has(path))].map(
      ({ path, after }): [string, FileVersion] => [path, after],
    );
    await this.append([
      ...sets.map((set) => ({ kind: "changes", workspace, ...set, at: Date.now() }) as const),
      ...(files.length > 0 ? [{ kind: "found", workspace, files } as const] : []),
      ...(baseline ? [{ kind: "baseline", workspace, ...baseline } as const] : []),
      ...ending.map(({ command: { id } }) => ({ kind: "end", id, workspace }) as const),
    ]);
  }

  private queueOf(workspace: string): LimitFunction {
    const queue = this.queues.get(workspace) ?? pLimit(1);
    this.queues.set(workspace, queue);
    return queue;
  }

  private serialized<T>(workspace: string, work: () => Promise<T>): Promise<T> {
    return this.queueOf(workspace)(() => this.locked(work));
  }

  private locked<T>(work: () => Promise<T>): Promise<T> {
    const { lock } = this;
    const caughtUp = (): Promise<T> => {
      this.read();
      return work();
    };
    return lock ? this.lockQueue(() => lock.hold(caughtUp)) : caughtUp();
  }

  private async append(entries: ChangeEntry[]): Promise<void> {
    if (entries.length === 0) return;
    await this.appends(async () => {
      const { writer } = LineWriter.open<ChangeEntry>(this.records.file("changes"), this.offset);
      await writer.append(entries).finally(() => writer.close());
      this.read();
    });
  }
}
