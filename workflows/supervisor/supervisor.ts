import { CancellationScope, isCancellation, Trigger } from "@temporalio/workflow";
import { messageOf } from "../../protocol/errors.js";
import type { Opened, RunInput } from "../../protocol/runs/activities.js";
import { type ControlMessage, PAUSED_BY_USER } from "../../protocol/runs/control.js";
import type { Ending } from "../../protocol/runs/run.js";
import type { TaskState } from "../../protocol/runs/status.js";
import { findStep, MAIN } from "../../protocol/sessions/channels.js";
import type { AgentCall, Failed, Outcome } from "../../protocol/work/calls.js";
import type { Task, TaskResult, Wait } from "../../protocol/work/tasks.js";
import { local, perform } from "../activities.js";
import type { Recorder } from "../recorder.js";
import { AgentPool } from "./agent-pool.js";
import { DelegationManager } from "./delegation-manager.js";
import { Inbox } from "./inbox.js";
import { type Priority, Slots } from "./slots.js";
import { Timers } from "./timers.js";
import { Watchdog } from "./watchdog.js";

type Verdict = Pick<Failed, "cause" | "error">;

const SKIPPED: Verdict = { cause: "skipped", error: "It was skipped." };
const STOPPED: Verdict = { cause: "skipped", error: "It was stopped." };

/** Takes tasks from their submission to their outcomes, through every wait on the way. */
export class Supervisor {
  readonly timers = new Timers();
  readonly inbox: Inbox;
  readonly agents: AgentPool;
  readonly delegations: DelegationManager;
  private readonly recorder: Recorder;
  private readonly jobs: Slots;
  private readonly watchdog: Watchdog;
  /** The scope of each unfinished task's present try. */
  private readonly tries = new Map<string, CancellationScope>();
  private readonly verdicts = new Map<string, Verdict>();
  private readonly applied = new Set<string>();
  private readonly root = CancellationScope.current();
  private haltedBy: Ending | undefined;
  private isClosed = false;

  constructor(opened: Opened & RunInput, recorder: Recorder) {
    this.recorder = recorder;
    this.inbox = new Inbox(recorder);
    this.agents = new AgentPool(opened, this.timers, recorder);
    this.jobs = new Slots(() => (this.isClosed ? 0 : opened.limits.maxJobs));
    this.watchdog = new Watchdog(opened.limits, this.timers, opened.timings);
    this.delegations = new DelegationManager(opened, recorder, {
      timers: this.timers,
      run: (task) => this.run(task),
      cancel: (task) => this.fail(task, STOPPED),
      abort: (error) => this.stopWith({ kind: "failed", error: messageOf(error) }),
    });
    this.apply(opened.controls);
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

  /** Each message takes effect once, however often it is given. */
  apply(controls: readonly ControlMessage[]): void {
    for (const message of controls) {
      if (this.applied.has(message.id)) continue;
      this.applied.add(message.id);
      if (message.kind === "pause") this.stopWith(PAUSED_BY_USER);
      else if (message.kind === "request") this.delegations.apply(message.id, message.request);
      else if (message.kind === "skip") this.fail(message.task, SKIPPED);
      else if (message.kind === "retry") this.tries.get(message.task)?.cancel();
      else if ("item" in message) this.inbox.decide(message);
    }
    this.delegations.reconcile();
  }

  /** A task's own failure is an outcome. It rejects only if the workflow is cancelled. */
  async run(task: Task<Exclude<Task["call"], { kind: "question" }>>): Promise<Outcome> {
    const { id, call, options } = task;
    let turns = 0;
    const outcome = await this.supervise(task, async () => {
      const priority = turns++ > 0 ? "returning" : "new";
      if (call.kind === "agent") return this.runAgent({ ...task, call }, priority);
      return this.jobs.hold({ priority }, () => {
        if (call.kind === "worktree")
          return perform(`${call.action} worktree ${call.worktree}`, (to) => to.runWorktreeStep({ ...task, call }));
        this.report(id, "working");
        if (call.kind === "run") return perform(`run: ${call.runId}`, (to) => to.followRun({ ...task, call }));
        return perform(`job: ${options.label}`, (to) => to.runJob({ ...task, call }));
      });
    });
    this.agents.allocator.settle(id, outcome.usage);
    if (id !== MAIN) this.delegations.stopChildrenOf(id);
    return outcome;
  }

  /** Calls `attempt` until it gives an outcome, waiting as each suspension asks. The task can be skipped or retried. */
  async supervise(task: Task, attempt: () => Promise<TaskResult>): Promise<Outcome> {
    const { id } = task;
    try {
      for (let verdict = this.verdicts.get(id); ; verdict = this.verdicts.get(id)) {
        if (verdict) return await this.root.run(() => local.failTask(task, verdict));
        const scope = new CancellationScope({ cancellable: true, parent: this.root });
        this.tries.set(id, scope);
        try {
          const result = await scope.run(attempt);
          if (result.kind !== "suspended") return result;
          await scope.run(() => this.waitOut(id, result.wait));
        } catch (error) {
          if (!isCancellation(error) || this.root.consideredCancelled) throw error;
          if (!this.verdicts.has(id)) await this.root.run(() => local.interruptTask(id));
        }
      }
    } finally {
      this.tries.delete(id);
      this.verdicts.delete(id);
    }
  }

  private runAgent(task: Task<AgentCall>, priority: Priority): Promise<TaskResult> {
    const { id, call, options } = task;
    return this.agents.run(task, priority, async (allowance) => {
      this.report(id, "working");
      const unwatch = this.watchdog.watch(id, {
        timeoutMs: options.timeoutMs,
        onHealth: (health) => this.recorder.event({ type: "task.health", task: id, health }),
        onOverdue: (error) => this.fail(id, { cause: "error", error }),
      });
      const result = await perform(`${call.role}: ${options.label}`, (to) => to.runAgent(task, allowance)).finally(
        unwatch,
      );
      // The slot is still held, so no other agent starts only to meet the same wall.
      if (result.kind === "suspended") this.haltOn(result.wait);
      return result;
    });
  }

  private haltOn(wait: Wait): void {
    if (wait.reason === "key") this.stopWith({ kind: "paused", reason: wait.error });
    if (wait.reason === "unusable") this.stopWith({ kind: "failed", error: wait.error });
  }

  private async waitOut(task: string, wait: Wait): Promise<void> {
    if (wait.reason === "request") {
      const hasAsked = findStep(this.delegations.state.channels, task)?.step.question !== undefined;
      if (hasAsked || wait.request?.kind === "question") this.report(task, "input-required");
      await this.delegations.serve(task, wait);
      // A job goes on running while it reports.
      if (wait.request?.kind === "matches") return;
    } else if (wait.reason === "approval") {
      await this.inbox.ask({ id: wait.id, kind: "approval", task, text: wait.text });
    } else if (wait.reason === "key") {
      this.report(task, "auth-required");
      await new Trigger();
    } else if (wait.reason === "paused") {
      this.stopWith({ kind: "paused", ...wait.pause });
      await new Trigger();
    }
    this.report(task, "submitted");
  }

  private fail(task: string, verdict: Verdict): void {
    this.verdicts.set(task, verdict);
    this.tries.get(task)?.cancel();
  }

  private stopWith(ending: Ending): void {
    this.haltedBy ??= ending;
    this.close();
  }

  private report(task: string, state: TaskState): void {
    this.recorder.event({ type: "task.state", task, state });
  }
}
