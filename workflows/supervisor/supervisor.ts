import { CancellationScope, isCancellation, Trigger } from "@temporalio/workflow";
import { messageOf } from "../../protocol/errors.js";
import type { ExecutionState, TaskActivities, WireTaskResult } from "../../protocol/runs/activities.js";
import {
  type ControlMessage,
  type ControlResult,
  type InboxItem,
  PAUSED_BY_USER,
} from "../../protocol/runs/control.js";
import type { RunInput } from "../../protocol/runs/executions.js";
import type { Ending } from "../../protocol/runs/run.js";
import type { TaskState } from "../../protocol/runs/status.js";
import { findStep, MAIN } from "../../protocol/sessions/channels.js";
import { plural } from "../../protocol/text.js";
import type { AgentCall, Failed, Outcome } from "../../protocol/work/calls.js";
import type { Task, TaskResult, Wait } from "../../protocol/work/tasks.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import { local, runTaskActivity } from "../activities.js";
import type { Recorder } from "../recorder.js";
import { AgentPool } from "./agent-pool.js";
import { BatchQueue } from "./batch-queue.js";
import { DelegationManager } from "./delegation-manager.js";
import { Inbox } from "./inbox.js";
import { type Priority, Slots } from "./slots.js";
import { Timers } from "./timers.js";
import { Watchdog } from "./watchdog.js";

type ForcedFailure = Pick<Failed, "cause" | "error">;

const SKIPPED: ForcedFailure = { cause: "skipped", error: "It was skipped." };
const STOPPED: ForcedFailure = { cause: "skipped", error: "It was stopped." };

/** Runs each task from submission to outcome, and handles its suspensions, retries and skips. */
export class Supervisor {
  readonly timers = new Timers();
  readonly inbox: Inbox;
  readonly agents: AgentPool;
  readonly delegations: DelegationManager;
  private readonly initial: ExecutionState;
  private readonly recorder: Recorder;
  private readonly jobs: Slots;
  private readonly watchdog: Watchdog;
  private readonly batches: BatchQueue;
  /** The cancellation scope of each unfinished task's current attempt or wait. */
  private readonly scopes = new Map<string, CancellationScope>();
  private readonly forcedFailures = new Map<string, ForcedFailure>();
  private readonly ended = new Set<string>();
  private readonly applied = new Map<string, ControlResult>();
  private readonly root = CancellationScope.current();
  private haltedBy: Ending | undefined;
  private isClosed = false;

  constructor(initial: ExecutionState & Pick<RunInput, "rateLimiters">, recorder: Recorder) {
    this.initial = initial;
    this.recorder = recorder;
    this.inbox = new Inbox(recorder);
    this.agents = new AgentPool(initial, this.timers, recorder);
    this.jobs = new Slots(() => (this.isClosed ? 0 : initial.limits.maxJobs));
    this.watchdog = new Watchdog(initial.limits, this.timers);
    this.batches = new BatchQueue(this.timers, {
      isBusy: () => this.agents.isWorking || this.jobs.held > 0,
      follow: (requests) => this.followBatches(requests),
    });
    this.delegations = new DelegationManager(initial, recorder, {
      timers: this.timers,
      run: (task) => this.run(task),
      cancel: (task) => this.fail(task, STOPPED),
      abort: (error) => this.stopWith({ kind: "failed", error: messageOf(error) }),
    });
    this.apply(initial.controls);
  }

  /** Set once the run must pause or fail, whatever the script would do next. */
  get halt(): Ending | undefined {
    const { pause } = this.agents;
    return this.haltedBy ?? (pause && { kind: "paused", ...pause });
  }

  /** Lets no further task start. */
  close(): void {
    this.isClosed = true;
    this.agents.close();
  }

  pauseAt(at: number, reason: string): void {
    this.timers.set(at, "the run's --timeout", () => this.stopWith({ kind: "paused", reason }));
  }

  /** Applies control messages. Each takes effect once, even if it is delivered again. */
  apply(messages: readonly ControlMessage[]): ControlResult[] {
    const results = messages.map((message) => {
      const result = this.applied.get(message.id) ?? this.applyOnce(message);
      this.applied.set(message.id, result);
      return result;
    });
    this.delegations.reconcile();
    return results;
  }

  /** Runs a task. A failed task resolves with its outcome; this rejects only if the workflow is cancelled. */
  async run(task: Task<Exclude<Task["call"], { kind: "question" }>>): Promise<Outcome> {
    const { id, call, options } = task;
    let next: Priority = "new";
    const outcome = await this.supervise(task, async () => {
      const priority = next;
      next = "returning";
      if (call.kind === "agent") {
        const result =
          (priority === "new" && this.queuedBefore(id)) || (await this.runAgent({ ...task, call }, priority));
        if (result.kind === "suspended" && result.wait.reason === "batch") next = "collecting";
        return result;
      }
      return this.jobs.hold({ priority }, () => {
        if (call.kind === "worktree")
          return this.runActivity(`${call.action} worktree ${call.worktree}`, (activities) =>
            activities.runWorktreeStep({ ...task, call }),
          );
        this.report(id, "working");
        if (call.kind === "run")
          return this.runActivity(`run: ${call.runId}`, (activities) => activities.followRun({ ...task, call }));
        return this.runActivity(`job: ${options.label}`, (activities) => activities.runJob({ ...task, call }));
      });
    });
    this.agents.settle(id, outcome.usage);
    if (id !== MAIN) this.delegations.stopChildrenOf(id);
    return outcome;
  }

  /** Calls `attempt` until it returns an outcome, waiting after each suspension. The task can be skipped or retried. */
  async supervise(task: Task, attempt: () => Promise<TaskResult>): Promise<Outcome> {
    const { id } = task;
    this.ended.delete(id);
    try {
      for (let failure = this.forcedFailures.get(id); ; failure = this.forcedFailures.get(id)) {
        if (failure) return await this.root.run(() => local.failTask(task, failure));
        const scope = new CancellationScope({ cancellable: true, parent: this.root });
        this.scopes.set(id, scope);
        try {
          const result = await scope.run(attempt);
          if (result.kind !== "suspended") return result;
          await scope.run(() => this.waitFor(id, result.wait));
        } catch (error) {
          if (!isCancellation(error) || this.root.consideredCancelled) throw error;
          if (!this.forcedFailures.has(id)) await this.root.run(() => local.interruptTask(id));
        }
      }
    } finally {
      this.scopes.delete(id);
      this.forcedFailures.delete(id);
      this.ended.add(id);
    }
  }

  private applyOnce(message: ControlMessage): ControlResult {
    if (message.pass !== this.initial.pass) return "too late";
    if ("task" in message && this.ended.has(message.task)) return "too late";
    if (message.kind === "pause") this.stopWith(PAUSED_BY_USER);
    else if (message.kind === "request") this.delegations.apply(message.id, message.request);
    else if (message.kind === "skip") this.fail(message.task, SKIPPED);
    else if (message.kind === "retry") this.scopes.get(message.task)?.cancel();
    else if ("item" in message) this.inbox.decide(message);
    return "applied";
  }

  private runActivity(
    summary: string,
    call: (activities: TaskActivities) => Promise<WireTaskResult>,
  ): Promise<TaskResult> {
    return runTaskActivity({ summary, taskQueue: this.initial.taskQueue }, call);
  }

  private runAgent(task: Task<AgentCall>, priority: Priority): Promise<TaskResult> {
    const { id, call, options } = task;
    return this.agents.run(task, priority, async (allowance) => {
      this.report(id, "working");
      const unwatch = this.watchdog.watch(id, {
        onHealth: (health) => this.recorder.event({ type: "task.health", task: id, health }),
        onLost: (error) => this.fail(id, { cause: "error", error }),
      });
      const result = await this.runActivity(`${call.role}: ${options.label}`, (activities) =>
        activities.runAgent(task, allowance),
      ).finally(unwatch);
      // Halt while the slot is still held, so that no other agent starts only to fail for the same reason.
      if (result.kind === "suspended") this.haltOn(result.wait);
      return result;
    });
  }

  /** An agent whose call an earlier execution has queued goes straight back to waiting for it. */
  private queuedBefore(task: string): TaskResult | undefined {
    const wait = this.initial.queued?.[task];
    if (wait) this.agents.allocator.setAside(task, wait.expected);
    return wait && { kind: "suspended", wait, usage: NO_USAGE };
  }

  /** Resolves with those of the calls that are ready. It stays pending once the run has halted. */
  private async followBatches(requests: string[]): Promise<string[]> {
    if (this.isClosed) await new Trigger();
    const summary = `batch: ${plural(requests.length, "model call")}`;
    const result = await this.runActivity(summary, (activities) => activities.followBatches(requests));
    if (result.kind === "suspended") this.haltOn(result.wait);
    return result.kind === "completed" ? (JSON.parse(result.json) as string[]) : [];
  }

  private haltOn(wait: Wait): void {
    if (wait.reason === "key") this.stopWith({ kind: "paused", reason: wait.error });
    if (wait.reason === "unusable") this.stopWith({ kind: "failed", error: wait.error });
  }

  private async waitFor(task: string, wait: Wait): Promise<void> {
    if (wait.reason === "timeout") return this.fail(task, { cause: "error", error: wait.error });
    if (wait.reason === "request") {
      const hasAsked = findStep(this.delegations.state.channels, task)?.step.question !== undefined;
      if (hasAsked || wait.request?.kind === "question") this.report(task, "input-required");
      await this.delegations.serve(task, wait);
      // A job keeps running while it reports matches, so its state does not change.
      if (wait.request?.kind === "matches") return;
    } else if (wait.reason === "batch") {
      this.recorder.event({ type: "task.state", task, state: "submitted", waitsFor: "batch" });
      await this.batches.wait(wait.request);
    } else if (wait.reason === "approval") {
      await this.inbox.ask({ id: wait.id, kind: "approval", task, text: wait.text, always: wait.always });
    } else if (wait.reason === "question") {
      await this.waitForAnswer({
        id: wait.id,
        kind: "question",
        task,
        text: wait.text,
        choices: wait.choices,
        remote: true,
      });
    } else if (wait.reason === "key") {
      this.report(task, "auth-required");
      await new Trigger();
    } else if (wait.reason === "paused") {
      this.stopWith({ kind: "paused", ...wait.pause });
      await new Trigger();
    }
    this.report(task, "submitted");
  }

  /** Waits until a person answers a remote agent's question, or that agent stops asking it. */
  private async waitForAnswer(item: InboxItem): Promise<void> {
    const watch = (activities: TaskActivities): Promise<WireTaskResult> =>
      activities.watchRemoteQuestion({ task: item.task, item: item.id });
    const scope = new CancellationScope();
    await scope
      .run(() => Promise.race([this.inbox.ask(item), this.runActivity("a remote agent's question", watch)]))
      .finally(() => scope.cancel());
  }

  private fail(task: string, failure: ForcedFailure): void {
    this.forcedFailures.set(task, failure);
    this.scopes.get(task)?.cancel();
  }

  private stopWith(ending: Ending): void {
    this.haltedBy ??= ending;
    this.close();
  }

  private report(task: string, state: TaskState): void {
    this.recorder.event({ type: "task.state", task, state });
  }
}
