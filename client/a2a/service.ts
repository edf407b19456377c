import { readCatalog, readOrReport } from "../../project/records/catalog.js";
import { newFolder, runFolder } from "../../project/records/create.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { checkArgs } from "../../project/scripts/args.js";
import { readJson } from "../../project/system/files.js";
import { digest } from "../../protocol/digest.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Json } from "../../protocol/json.js";
import type { Notify } from "../../protocol/notices.js";
import type { A2aRequest } from "../../protocol/runs/run.js";
import type { GivenArgs } from "../../protocol/setup/script-args.js";
import { prepareEngine } from "../engine.js";
import { launchRun, readRunSetup } from "../runs/start.js";
import { keepRunning } from "./keep-running.js";
import type { ServedSkill, ServeOptions } from "./skills.js";
import { ServedTask } from "./task.js";

const RUN_ID = /^[a-z0-9-]{1,64}$/;

/** The caller's mistake. Any other error in starting a task is the server's. */
export class BadArgsError extends Error {}

export interface NewTask {
  skill: ServedSkill;
  given: GivenArgs;
  messageId: string;
  /** Unset if the caller leaves it to the server. */
  contextId: string | undefined;
  message: Json;
}

/** Starts and finds the tasks of an A2A server. No other run of the project can be reached through it. */
export class TaskService {
  readonly skills: ServedSkill[];
  readonly notify: Notify;
  private readonly options: ServeOptions;
  /** By run id, so that a message that arrives twice at once is started once. */
  private readonly starting = new Map<string, Promise<void>>();
  private readonly followed = new Set<string>();
  private readonly shownQuestions = new Set<string>();

  constructor(skills: ServedSkill[], options: ServeOptions) {
    this.skills = skills;
    this.options = options;
    this.notify = options.onNotice;
  }

  /** Continues the unfinished tasks of an earlier server. */
  async recover(): Promise<void> {
    await prepareEngine(this.notify);
    for (const { folder, manifest } of readCatalog(this.options.cwd).runs)
      if (!manifest.ended) readOrReport(folder.path, [], () => this.open(folder));
  }

  /** Takes only a whole id, and no prefix. */
  find(id: string): ServedTask | undefined {
    return RUN_ID.test(id) ? this.open(runFolder(this.options.cwd, id)) : undefined;
  }

  /** Gives `read` of each task, and leaves out those whose records are damaged. */
  list<T>(read: (task: ServedTask) => T): T[] {
    return readCatalog(this.options.cwd).runs.flatMap(({ folder }) => {
      const readTask = (): T[] => [this.open(folder)].flatMap((task) => (task ? [read(task)] : []));
      return readOrReport(folder.path, [], readTask) ?? [];
    });
  }

  /**
   * The run's id follows from the message, so a repeated message finds its run. It covers the args as well as the
   * message's id, so that a caller who reuses an id never gets the result of other work.
   */
  async start({ skill, given, messageId, contextId, message }: NewTask): Promise<ServedTask> {
    const hash = digest(JSON.stringify([messageId, skill.kind, skill.id, contextId, given]), 32);
    // A run's id ends in eight digits, which alone would collide after some thousands of tasks.
    const folder = newFolder(this.options.cwd, "run", skill.id, `${hash.slice(0, 8)}-${hash.slice(8, 16)}`);
    const request = { skill: skill.id, kind: skill.kind, contextId: contextId ?? hash, message };
    const { runId } = folder;
    if (!folder.exists() && !this.starting.has(runId)) {
      const launch = this.launch(folder, skill, given, request).finally(() => this.starting.delete(runId));
      this.starting.set(runId, launch);
    }
    await this.starting.get(runId);
    return this.open(folder) ?? new ServedTask(folder, request, this.shownQuestions);
  }

  private async launch(folder: RunFolder, skill: ServedSkill, given: GivenArgs, a2a: A2aRequest): Promise<void> {
    const { script, source } = skill.loaded;
    const args = await checkArgs(script, given).catch((error: unknown) => {
      throw error instanceof UsageError ? new BadArgsError(error.message) : error;
    });
    // The setup's warnings were shown when the server started.
    const setup = await readRunSetup(script, { ...this.options, args, onNotice: undefined });
    await launchRun(folder, { setup, source, rehearsal: false, a2a }, this.notify);
    this.notify({ kind: "info", text: `${folder.runId} has started.` });
  }

  private open(folder: RunFolder): ServedTask | undefined {
    const request = folder.exists() ? readJson<A2aRequest>(folder.file("a2a")) : undefined;
    if (!request || !this.skills.some(({ id, kind }) => id === request.skill && kind === request.kind))
      return undefined;
    if (!folder.manifest().ended) this.follow(folder);
    return new ServedTask(folder, request, this.shownQuestions);
  }

  /** If following fails, the next request for the task tries again. */
  private follow(folder: RunFolder): void {
    const { runId } = folder;
    if (this.followed.has(runId)) return;
    this.followed.add(runId);
    void keepRunning(folder, this.notify)
      .catch((error: unknown) => this.notify({ kind: "warning", text: `${runId}: ${messageOf(error)}` }))
      .finally(() => this.followed.delete(runId));
  }
}
