import { CancellationScope, condition, isCancellation } from "@temporalio/workflow";
import type { ExecutionState } from "../../protocol/runs/activities.js";
import type { RunEventBody } from "../../protocol/runs/events.js";
import type { TaskEnd } from "../../protocol/runs/status.js";
import { type Channel, hasEnded, type Step, USER, unfinishedTasks } from "../../protocol/sessions/channels.js";
import { applyEvent } from "../../protocol/sessions/reducer.js";
import { type Request, refusalOf, requestKey } from "../../protocol/sessions/requests.js";
import { mustWait, type SessionState } from "../../protocol/sessions/state.js";
import type { FollowUp } from "../../protocol/sessions/turns.js";
import type { Outcome } from "../../protocol/work/calls.js";
import type { Task, Wait } from "../../protocol/work/tasks.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import { startChildRun } from "../child-run.js";
import type { Recorder } from "../recorder.js";
import { delegatedEnd } from "../task-events.js";
import type { Timers } from "./timers.js";

/** The supervisor's functions that the delegation manager calls. */
interface SupervisorHooks {
  timers: Timers;
  run(task: Task<Step["call"]>): Promise<Outcome>;
  cancel(task: string): void;
  abort(error: unknown): void;
}

/** The tasks that are launched together: those of a channel, or one activation of the main agent. */
type Work = Pick<Channel, "id" | "mode" | "steps" | "turn"> & { parent?: string; followUp?: FollowUp };

const SKIPPED: TaskEnd = { state: "canceled", usage: NO_USAGE, result: "Skipped: a step before it did not succeed." };

/**
 * Handles requests and runs the channels' tasks. It changes its state only by recording an event, and starts work only
 * once the event is on disk, so a later execution can continue from the records.
 */
export class DelegationManager {
  readonly state: SessionState;
  /** How many tasks have ended in this execution. */
  finished = 0;
  private readonly initial: ExecutionState;
  private readonly recorder: Recorder;
  private readonly hooks: SupervisorHooks;
  private readonly root = CancellationScope.current();
  private readonly launched = new Set<string>();
  private readonly inFlight = new Set<string>();
  private readonly idleTimers = new Set<string>();
  private readonly served = new Set<string>();

  constructor(initial: ExecutionState, recorder: Recorder, hooks: SupervisorHooks) {
    this.state = initial.state;
    this.initial = initial;
    this.recorder = recorder;
    this.hooks = hooks;
  }

  record(body: RunEventBody, key?: string): void {
    this.recorder.event(body, key);
    applyEvent(this.state, { ...body, at: Date.now() });
  }

  /** Records a request from the user. {@link reconcile} then acts on it. */
  apply(key: string, request: Request): void {
    if (!this.state.recentRequests.includes(key)) this.decide(USER, key, request);
  }

  /** Handles a task's request. Resolves once the task can continue, and the response is in the records. */
  async serve(task: string, { key, request }: Extract<Wait, { reason: "request" }>): Promise<void> {
    if (request && !this.served.has(key)) {
      const call = request.kind === "open" ? request.channel.steps[0]?.call : undefined;
      if (call?.kind === "run") await this.root.run(() => startChildRun(call));
      this.served.add(key);
      this.decide(task, key, request);
      // The task was told to stop while its run was being started.
      if (this.state.stopping[task]) this.stopChildrenOf(task, ({ isAwaited }) => isAwaited);
      this.reconcile();
    }
    await condition(() => !mustWait(this.state, task));
    await this.recorder.whileOpen();
  }

  /** Stops the work that a task has delegated and no longer needs. */
  stopChildrenOf(task: string, shouldStop: (channel: Channel) => boolean = () => true): void {
    const channels = this.state.channels.filter((channel) => channel.parent === task && shouldStop(channel));
    const tasks = channels.flatMap(unfinishedTasks);
    if (tasks.length === 0) return;
    this.record({ type: "request", key: "", from: USER, request: { kind: "stop", tasks } });
    this.reconcile();
  }

  /** Starts and stops tasks to match the state. */
  reconcile(): void {
    for (const channel of this.state.channels) {
      if (!hasEnded(channel)) this.launch(channel);
      else if (channel.idleSince !== undefined) this.closeWhenIdle(channel, channel.idleSince);
    }
    for (const task of Object.keys(this.state.stopping)) if (this.inFlight.delete(task)) this.hooks.cancel(task);
  }

  /** Does nothing if the work has already been launched. */
  launch(work: Work): void {
    const { id, steps, parent, turn, followUp } = work;
    const name = `${id}/${followUp?.id}`;
    if (this.launched.has(name)) return;
    this.launched.add(name);
    for (const { task, call, label } of steps) {
      const role = call.kind === "agent" ? call.role : undefined;
      const submitted = { type: "task.submitted", task, kind: call.kind, role, label, parent, turn } as const;
      this.recorder.event(submitted, `${task}/${followUp?.id ?? ""}/submitted`);
    }
    void this.root
      .run(() => this.runWork({ ...work }))
      .catch((error: unknown) => isCancellation(error) || this.hooks.abort(error));
  }

  private decide(from: string, key: string, request: Request): void {
    const refusal = refusalOf(this.state.channels, from, request);
    this.record({ type: "request", key, from, request, refusal }, requestKey(key));
  }

  private closeWhenIdle(channel: Channel, since: number): void {
    const key = `${channel.id}/closed/${since}`;
    if (this.idleTimers.has(key)) return;
    this.idleTimers.add(key);
    this.hooks.timers.set(since + this.initial.delegation.idleMs, `the idle channel ${channel.id} to close`, () => {
      if (channel.idleSince === since) this.record({ type: "channel.closed", channel: channel.id }, key);
    });
  }

  private async runWork(work: Work): Promise<void> {
    await this.recorder.whileOpen();
    if (work.mode === "chain") return this.runChain(work);
    await Promise.all(work.steps.filter(({ end }) => !end).map((step) => this.runStep(work, step, step.call)));
  }

  /** Starts from the last step that has ended. Rerunning that step is free, and yields its complete result. */
  private async runChain(work: Work): Promise<void> {
    const newest = work.steps.findLastIndex(({ end }) => end);
    let previous: string | undefined = work.steps.some(({ end }) => end && end.state !== "completed") ? undefined : "";
    for (const step of work.steps.slice(Math.max(0, newest))) {
      const { call } = step;
      if (previous === undefined || call.kind !== "agent") {
        if (!step.end) this.end(work, step, SKIPPED);
      } else {
        const prompt: string = call.prompt.split("{previous}").join(previous);
        const outcome: Outcome = await this.runStep(work, step, { ...call, prompt });
        previous = outcome.kind === "completed" ? (JSON.parse(outcome.json) as string) : undefined;
      }
    }
  }

  private async runStep(work: Work, step: Step, call: Step["call"]): Promise<Outcome> {
    const { task: id, label } = step;
    if (this.state.stopping[id]) this.hooks.cancel(id);
    else this.inFlight.add(id);
    const inherited = call.kind === "agent" ? call.delegated?.reuse : undefined;
    const reuse = inherited && { ...inherited, occurrence: 0 };
    const outcome = await this.hooks.run({
      id,
      call,
      options: { label, isCleared: true },
      followUp: work.followUp,
      reuse,
    });
    this.inFlight.delete(id);
    const stoppedBy = this.state.stopping[id];
    if (!step.end) this.end(work, step, delegatedEnd(call, outcome, { stoppedBy, siblings: work.steps.length }));
    return outcome;
  }

  private end({ followUp }: Work, { task }: Step, end: TaskEnd): void {
    this.finished++;
    this.record({ type: "task.ended", task, ...end }, `${task}/${followUp?.id ?? ""}/ended`);
    this.reconcile();
  }
}
