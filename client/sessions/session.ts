import { rm } from "node:fs/promises";
import { resolve } from "node:path";
import { sendToWorking } from "../../control/message.js";
import { pauseRun } from "../../control/pause.js";
import { shouldBeRunning } from "../../control/resume.js";
import { stopRun } from "../../control/stop.js";
import { claimRun, sendControl, startWorker } from "../../control/worker.js";
import { findRun } from "../../project/records/catalog.js";
import { newControlId } from "../../project/records/control-store.js";
import { createSession, newFolder } from "../../project/records/create.js";
import { readReport, runAwaitedBy } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { writeJson } from "../../project/system/files.js";
import { UsageError } from "../../protocol/errors.js";
import type { ResumeOptions, RunOptions } from "../../protocol/runs/options.js";
import type { Setup } from "../../protocol/runs/run.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import type { TurnReport } from "../../protocol/sessions/report.js";
import type { Request } from "../../protocol/sessions/requests.js";
import type { Message, UserAction } from "../../protocol/sessions/turns.js";
import { CLI_CANNOT_COMPACT, HOW_TO_SET_A_MODEL, isCliModel } from "../../protocol/setup/models.js";
import { findRole, noSuchRole, rolesIn } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import { parseBudget, restOfBudget } from "../../protocol/work/budget.js";
import { prepareEngine } from "../engine.js";
import { checkOptions } from "../runs/options.js";
import { readySession, resumeFolder } from "../runs/resume.js";
import { readSetup, renewSetup } from "../runs/setup.js";
import { passingOnWarnings, steerTask, type TaskCommand } from "../steer.js";
import { inform, undoneTurns } from "./actions.js";
import { SessionFeed } from "./feed.js";
import { Mentions } from "./mentions.js";
import { invokedSkill, readMessage } from "./message.js";
import { latestTurn, readSpending, readTurnReport, readTurns, type Spending, type Turn } from "./turn-report.js";
import { runUserCommand, type UserCommand } from "./user-command.js";

export interface SessionOptions extends RunOptions {
  /** The session to continue: an id, a unique prefix or `last`. If unset, a new session is created. */
  session?: string;
}

/** A conversation with the main agent. It has its own process, and continues after this process exits. */
export class Session {
  readonly id: string;
  readonly feed: SessionFeed;
  private readonly folder: RunFolder;
  private options: RunOptions;

  private constructor(folder: RunFolder, options: RunOptions) {
    this.id = folder.runId;
    this.feed = new SessionFeed(folder);
    this.folder = folder;
    this.options = options;
  }

  /** Opens an existing session without starting a worker. */
  static open(reference: string, options: RunOptions = {}): Session {
    checkOptions(options);
    return new Session(findRun(resolve(options.cwd ?? "."), reference, ["session"]), options);
  }

  /**
   * Opens or creates a session, ready for messages. A paused session stays paused. `budget` applies to each turn. `role`
   * is set if the first message goes to an agent of that role, which needs no model if it is remote.
   */
  static async enter({ session: reference, ...options }: SessionOptions, role?: string): Promise<Session> {
    if (reference !== undefined) {
      // Do not inherit `onApproval: "deny"` from an earlier, unattended turn.
      const session = Session.open(reference, { onApproval: "wait", ...options });
      claimRun(session.folder);
      if (shouldBeRunning(session.folder)) await readySession(session.folder, session.options);
      return session;
    }
    checkOptions(options);
    const { onNotice: notify = () => undefined } = options;
    const cwd = resolve(options.cwd ?? ".");
    const setup = readSetup(cwd, { ...options, budget: undefined }, notify);
    const isRemote = role !== undefined && findRole(rolesIn(setup.roles), role)?.remote !== undefined;
    if (setup.models.default === undefined && !isRemote)
      throw new UsageError(`No model is set up. ${HOW_TO_SET_A_MODEL}`);
    const { fleet } = await prepareEngine(notify);
    const folder = newFolder(cwd, "session", "session");
    await createSession(folder, { ...setup, fleet });
    claimRun(folder);
    return new Session(folder, options);
  }

  get setup(): Setup {
    return this.folder.setup();
  }

  get roles(): Role[] {
    return rolesIn(this.setup.roles);
  }

  get turns(): Turn[] {
    return readTurns(this.folder);
  }

  /** Returns the report of a turn, by default the latest. */
  report(turn = latestTurn(this.folder)): TurnReport {
    return readTurnReport(this.folder, turn);
  }

  /** What each task has spent in the turn, or without one, in the session. */
  spending(turn?: Turn): Spending[] {
    return readSpending(this.folder, turn);
  }

  /** The latest turn whose changes to files are not undone, with its number from 1. */
  lastChangingTurn(): (Turn & { number: number }) | undefined {
    const undone = undoneTurns(this.folder);
    return this.turns
      .map((turn, index) => ({ ...turn, number: index + 1 }))
      .findLast((turn) => !undone.has(turn.id) && this.report(turn).changes.length > 0);
  }

  /** Reads `@path` mentions under the session's present rules. */
  mentions(): Mentions {
    return new Mentions(this.folder);
  }

  /** Opens another session of the project, with the options that this one was opened with. */
  enterOther(reference: string): Promise<Session> {
    return Session.enter({ ...this.options, session: reference });
  }

  /** Creates a session with this one's options, and with the settings that it would keep if it were continued. */
  async enterNew(): Promise<Session> {
    const { models, limits, permissions, pluginDirs } = this.setup;
    const session = await Session.enter({
      ...this.options,
      model: models.default,
      concurrency: limits.concurrency,
      maxAgents: limits.maxAgents,
      permissions: permissions.preset,
      sandbox: permissions.sandbox?.mode,
      pluginDir: pluginDirs,
    });
    session.options = this.options;
    return session;
  }

  /** Keeps the session's worker alive between turns, for as long as this process lives. */
  keepWorker(): void {
    this.folder.viewerLock.tryAcquire("command", { isAdvisory: true });
  }

  /** Lets the worker go, and deletes the session if it never received a message. Returns whether it was deleted. */
  async leave(): Promise<boolean> {
    this.folder.viewerLock.release();
    const isUnused = this.folder.controls().read().length === 0;
    if (isUnused) await rm(this.folder.path, { recursive: true, force: true });
    return isUnused;
  }

  /** Sends a message to the main agent. A paused turn would block the message, so that turn is canceled. */
  async say(given: Message): Promise<Turn> {
    const { budget, onNotice } = this.options;
    const skill = given.channel || given.compact ? undefined : invokedSkill(given.text, this.setup.skills);
    const message = {
      ...given,
      skill,
      budget: given.budget ?? (budget === undefined ? undefined : parseBudget(budget)),
    };
    await this.keepHalted();
    if (!shouldBeRunning(this.folder)) {
      onNotice?.({ kind: "info", text: "The session was paused. This message ends the turn that it was in." });
      await this.request({ kind: "cancel" });
    }
    const id = await this.request({ kind: "say", message });
    await this.goOn();
    return { id, message };
  }

  /** Gives the task to a role that the user has named, with no main agent between them. */
  async assign(name: string, message: Message, prompt = message.text): Promise<Turn> {
    const { roles } = this;
    const role = findRole(roles, name);
    if (!role) throw new UsageError(noSuchRole(roles, name));
    const id = `u${this.turns.filter((turn) => turn.message.channel).length + 1}`;
    const call = {
      kind: "agent",
      prompt,
      role: role.name,
      delegated: { depth: 1, scope: "both", mayAsk: false },
    } as const;
    const steps = [{ task: id, label: headline(message.text, 80), call }];
    const channel = { id, parent: MAIN, mode: "single", steps, isBackground: false } as const;
    return this.say({ text: message.text, budget: message.budget, mentions: message.mentions, channel });
  }

  /** Sends a subagent a message, an answer or a follow-up task. The caller must keep reading the feed meanwhile. */
  async tell(task: string, text: string): Promise<void> {
    if (!this.feed.progress.tasks.has(task)) return this.steerInRun({ kind: "send", task, text });
    const id = newControlId();
    if (!(await sendToWorking(this.folder, this.feed.state, { id, task, text })))
      await this.request({ kind: "reply", task, text }, id);
  }

  /** Cancels one task or, by default, the current turn and the subagents that it started. */
  async cancel(task?: string): Promise<void> {
    if (task !== undefined && !this.feed.progress.tasks.has(task)) return this.steerInRun({ kind: "skip", task });
    await this.keepHalted();
    await this.request(task === undefined ? { kind: "cancel" } : { kind: "stop", tasks: [task] });
    if (task === undefined) await this.goOn();
  }

  async setUltraloop(isOn: boolean): Promise<void> {
    await this.request({ kind: "ultraloop", isOn });
  }

  /** Has the main agent's conversation summed up. That is a turn, so it waits, fails and resumes as any other. */
  async compact(focus: string): Promise<void> {
    if (isCliModel(this.setup.models.default)) throw new UsageError(CLI_CANNOT_COMPACT);
    if (this.turns.length === 0) throw new UsageError("There is no conversation to sum up yet.");
    await this.say({ text: readMessage(`/compact ${focus}`.trim()).text, compact: { focus } });
  }

  /** Saves another model for the work from now on. A paused session stays paused. */
  async setModel(model: string): Promise<void> {
    const { folder, feed } = this;
    const { models } = renewSetup(folder, { model }, () => undefined);
    await this.keepHalted();
    if (!shouldBeRunning(folder)) {
      await writeJson(folder.file("setup"), { ...this.setup, models });
    } else {
      // A worker reads its model once, so it must be replaced, which would interrupt a model call.
      if (feed.hasAgentsAtWork)
        throw new UsageError("An agent is at work on the present model. Let it end, or /cancel it, and then switch.");
      await readySession(folder, { ...this.options, model, onNotice: undefined });
      if (!feed.hasSettled()) await startWorker(folder);
    }
    this.options = { ...this.options, model: undefined };
  }

  /** Runs the user's own shell command. What it changes is not put down to any agent. */
  runCommand(command: UserCommand): Promise<UserAction> {
    return runUserCommand(this.folder, command);
  }

  /** Has the main agent told of the action with the next message. */
  inform(action: UserAction): Promise<void> {
    return inform(this.folder, action);
  }

  /** Continues the latest turn and the run that it waits for. A turn that failed or was stopped is retried. */
  async resume(more: ResumeOptions = {}): Promise<void> {
    const options: ResumeOptions = { ...this.options, ...more };
    const turn = latestTurn(this.folder);
    const { status, usage } = this.report(turn);
    const run = runAwaitedBy(this.folder);
    const { script, rerun, args, stale, reuse, fresh, economy } = options;
    const isForRun = [script, rerun, args, stale, reuse, fresh, economy].some((one) => one !== undefined);
    if (!run && isForRun)
      throw new UsageError(
        `${this.id} waits for no run. For --script, --rerun, --args, --stale, --reuse, --fresh and --economy, name a run.`,
      );
    const budget = options.budget === undefined ? undefined : parseBudget(options.budget);
    if (status === "failed" || status === "stopped")
      await this.tryAgain({ ...turn.message, budget: budget ?? turn.message.budget });
    else if (budget) await this.request({ kind: "budget", budget });
    if (run && (!run.manifest().ended || isForRun)) {
      const rest = budget && restOfBudget(budget, { turn: usage, run: readReport(run).usage });
      const amount = rest && (rest.unit === "usd" ? `$${Math.max(0.0001, rest.amount)}` : Math.max(1, rest.amount));
      // The session's model may have been switched while the run was paused.
      const own = this.setup.models.default;
      const model = options.model ?? (own === run.setup().models.default ? undefined : own);
      await resumeFolder(run, { ...options, model, budget: amount });
    } else {
      await readySession(this.folder, options);
      await startWorker(this.folder);
    }
    this.feed.clearInterruption();
  }

  /** Pauses the session and the run that it waits for. Running jobs continue. */
  async pause(): Promise<void> {
    await pauseRun(this.folder);
    const run = runAwaitedBy(this.folder);
    if (run) await pauseRun(run);
  }

  /** Ends all of the session's work and processes. The conversation can be continued. */
  stop(): Promise<void> {
    return passingOnWarnings(this.folder, this.options.onNotice, () => stopRun(this.folder));
  }

  /** Resends a turn's message. A role that the user named continues its conversation, keeping its finished steps. */
  private tryAgain({ channel, ...message }: Message): Promise<Turn> {
    const followUp = { id: newControlId(), message: { text: "You have another attempt: finish the task." } };
    return this.say({ ...message, channel: channel && { ...channel, followUp } });
  }

  private async steerInRun(command: Omit<TaskCommand, "run">): Promise<void> {
    const run = this.feed.task(command.task)?.runId;
    if (run === undefined) throw new UsageError("Its run has ended, so it takes no more messages.");
    await steerTask(this.folder.projectRoot, { ...command, run }, this.options.onNotice ?? (() => undefined));
  }

  private async request(request: Request, id = newControlId()): Promise<string> {
    await sendControl(this.folder, { kind: "request", request }, id);
    return id;
  }

  /** Marks an interrupted turn as paused, so that it does not continue before the user's next instruction. */
  private async keepHalted(): Promise<void> {
    if (this.feed.halt && !this.feed.hasSettled()) await pauseRun(this.folder);
  }

  private async goOn(): Promise<void> {
    if (!shouldBeRunning(this.folder)) await readySession(this.folder, this.options);
    this.feed.clearInterruption();
    await startWorker(this.folder);
  }
}
