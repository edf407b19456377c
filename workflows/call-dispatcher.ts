import { condition, workflowInfo } from "@temporalio/workflow";
import { digest } from "../protocol/digest.js";
import { readAnswer } from "../protocol/rehearsal/answers.js";
import { delayOf, rehearseCall } from "../protocol/rehearsal/outcomes.js";
import type { RunExecutionState } from "../protocol/runs/activities.js";
import type { Ending } from "../protocol/runs/run.js";
import { formatDuration, plural } from "../protocol/text.js";
import { type Call, completedWith, type Outcome, type QuestionCall, unanswered } from "../protocol/work/calls.js";
import type { Task } from "../protocol/work/tasks.js";
import { local } from "./activities.js";
import type { Execution } from "./execution.js";
import type { Recorder } from "./recorder.js";
import { type LiveCall, ScriptRunner } from "./script/runner.js";
import { VirtualClock } from "./script/virtual-clock.js";
import type { Supervisor } from "./supervisor/supervisor.js";

/** A workflow activation that takes seconds is treated as a runaway script, so long lists are handled in batches. */
const STEPS_PER_ACTIVATION = 500;

const UNATTENDED = "The run is unattended, and the question has no default.";

/**
 * Routes each call that the journal cannot answer to the supervisor, a timer or a local activity, and delivers the
 * results to the script.
 */
export class CallDispatcher {
  private readonly initial: RunExecutionState;
  private readonly supervisor: Supervisor;
  private readonly recorder: Recorder;
  private readonly runner: ScriptRunner;
  /** Tasks that were started and have no outcome yet. */
  private unfinished = 0;
  private finished = 0;
  private isOverAgentLimit = false;
  private readonly rehearsalClock = new VirtualClock();
  private abortedBy: { error: unknown } | undefined;

  constructor(initial: RunExecutionState, supervisor: Supervisor, recorder: Recorder) {
    this.initial = initial;
    this.supervisor = supervisor;
    this.recorder = recorder;
    this.runner = new ScriptRunner(initial, recorder);
  }

  /** Runs the script until it ends or halts. Returns `undefined` if the history is full and needs a new execution. */
  async drive(execution: Execution): Promise<Ending | undefined> {
    const { runner } = this;
    const isFull = (): boolean => execution.isHistoryFull(this.finished > 0);
    const { timeout } = this.initial;
    if (timeout) this.supervisor.pauseAt(timeout.at, `Its --timeout of ${formatDuration(timeout.ms)} has passed.`);
    // worker/temporal/main.ts treats console.debug as a heartbeat, so a script with many calls is not seen as stuck.
    await runner.createInterpreter(() => console.debug());
    runner.start();
    for (let streak = 1; !runner.isDone; streak++) {
      if (runner.deliverNext()) {
        if (streak % STEPS_PER_ACTIVATION === 0) await local.endActivation();
        continue;
      }
      if (this.abortedBy) throw this.abortedBy.error;
      if (this.halt || isFull()) return this.halt;
      // Calls start only once the script is idle, so a script that throws right after a call pays nothing for it.
      for (const call of runner.takeLiveCalls()) {
        this.start(call);
        if (++streak % STEPS_PER_ACTIVATION === 0) await local.endActivation();
      }
      if (this.unfinished === 0 && !runner.hasResults) this.rehearsalClock.jump();
      await condition(() => runner.hasResults || this.abortedBy !== undefined || this.halt !== undefined || isFull());
      streak = 0;
    }
    return runner.finish();
  }

  private get halt(): Ending | undefined {
    const { maxAgents } = this.initial.limits;
    if (this.supervisor.halt || !this.isOverAgentLimit || this.unfinished > 0) return this.supervisor.halt;
    return {
      kind: "paused",
      reason: `The script asks for more than its limit of ${plural(maxAgents, "agent")}.`,
      flags: `--max-agents ${Math.max(2 * maxAgents, this.runner.agents)}`,
    };
  }

  private start({ agentNumber = 0, matched, ...task }: LiveCall): void {
    if (agentNumber > this.initial.limits.maxAgents) this.holdBackAgent();
    else if (this.initial.rehearsal)
      this.rehearse({ ...task, answer: matched && readAnswer(matched.key, matched.given) });
    else this.route(task);
  }

  /** A rehearsal does not wait: its clock jumps whenever no task is running. */
  private rehearse(task: Task<Call>): void {
    const begin = (): void => {
      const outcome = rehearseCall(task);
      if (outcome) this.arrive(task.id, outcome);
      else this.route(task);
    };
    const delayMs = delayOf(task);
    if (delayMs === undefined) begin();
    else this.rehearsalClock.after(delayMs, begin);
  }

  private route(task: Task<Call>): void {
    const { id, call } = task;
    if (call.kind === "timer") this.startTimer(id, call.ms);
    else if (call.kind === "script") this.await(id, local.loadScript(call));
    else if (call.kind === "listing") this.await(id, local.listFiles(call));
    else if (call.kind === "place") this.await(id, local.findPlace(call));
    else if (call.kind === "test-command") this.await(id, local.findTestCommand());
    else if (call.kind === "pin") this.await(id, local.pinCheck(call));
    else if (call.kind === "evidence") this.await(id, local.writeEvidence(call));
    else if (call.kind === "question") this.await(id, this.ask({ ...task, call }));
    else this.await(id, this.supervisor.run({ ...task, call }));
  }

  private holdBackAgent(): void {
    const text = `The limit of ${plural(this.initial.limits.maxAgents, "agent")} is reached. The run pauses once its other work is done.`;
    if (!this.isOverAgentLimit) this.recorder.event({ type: "warning", text });
    this.isOverAgentLimit = true;
  }

  private await(id: string, outcome: Promise<Outcome>): void {
    this.unfinished++;
    outcome.then(
      (result) => {
        this.unfinished--;
        this.arrive(id, result);
      },
      (error: unknown) => {
        this.abortedBy ??= { error };
      },
    );
  }

  private arrive(id: string, outcome: Outcome): void {
    this.finished++;
    this.runner.arrive(id, outcome);
  }

  /** The deadline is journaled when it is first set, so no later execution starts the wait over. */
  private deadlineOf(id: string, ms: number): number {
    const { journalState, pass } = this.initial;
    const at = journalState.deadlines[id] ?? Date.now() + ms;
    this.recorder.journal({ kind: "deadline", id, pass, at });
    return at;
  }

  private startTimer(id: string, ms: number): void {
    const purpose = `the script's timer of ${formatDuration(ms)}`;
    this.supervisor.timers.set(this.deadlineOf(id, ms), purpose, () => this.arrive(id, completedWith(null)));
  }

  private ask(task: Task<QuestionCall>): Promise<Outcome> {
    const { id, call, options } = task;
    const { text, choices, fallback } = call;
    if (this.initial.unattended) return Promise.resolve(unanswered(call, UNATTENDED));
    const item = {
      id: digest(`${workflowInfo().workflowId}/${id}`, 8),
      kind: "question",
      task: id,
      text,
      choices,
      default: fallback,
    } as const;
    return this.supervisor.supervise(task, () => {
      const answer = (deadline?: string): Promise<Outcome> =>
        this.supervisor.inbox.ask({ ...item, deadline }).then((decision) => completedWith(decision.text));
      const { timeoutMs } = options;
      if (timeoutMs === undefined) return answer();
      const at = this.deadlineOf(id, timeoutMs);
      const answered = answer(new Date(at).toISOString());
      const error = `Nobody answered within ${formatDuration(timeoutMs)}.`;
      return new Promise((resolve, reject) => {
        const clear = this.supervisor.timers.set(at, "an answer from a person", () => resolve(unanswered(call, error)));
        void answered.then(resolve, reject).finally(clear);
      });
    });
  }
}
