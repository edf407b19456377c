import { condition } from "@temporalio/workflow";
import type { OpenedRun } from "../../protocol/activities.js";
import type { AgentCall, Outcome } from "../../protocol/calls.js";
import type { TaskEnd } from "../../protocol/events.js";
import type { Ending } from "../../protocol/run.js";
import { headline, plural } from "../../protocol/text.js";
import { tokensOf } from "../../protocol/usage.js";
import { records } from "../activities.js";
import type { Recorder } from "../recorder.js";
import type { Supervisor } from "../supervisor.js";
import { CallIds } from "./call-ids.js";
import { Deliveries, type Ready } from "./deliveries.js";
import { Interpreter } from "./interpreter.js";
import type { CallRequest, GuestMessage } from "./messages.js";
import { SlipDetector } from "./slips.js";

/** Temporal takes a workflow that computes for seconds on end to be stuck, so a long journal is fed in pieces. */
const DELIVERIES_PER_ACTIVATION = 500;

const NEVER_SETTLES =
  "The script waits on something that can never happen: a promise is pending, and no call is left to settle it.";

function taskEnd(outcome: Outcome): TaskEnd {
  const { usage } = outcome;
  if (outcome.kind === "completed")
    return { state: "completed", usage, error: outcome.partial, repaired: outcome.repaired };
  return { state: outcome.cause === "invalid" ? "rejected" : "failed", usage, error: outcome.error };
}

/** Runs the script, answers each of its calls from the journal or by a live task, and journals what is new. */
export class ScriptDriver {
  private readonly opened: OpenedRun;
  private readonly supervisor: Supervisor;
  private readonly recorder: Recorder;
  private readonly deliveries: Deliveries;
  private readonly ids = new CallIds();
  private readonly slips = new SlipDetector();
  private readonly pending = new Map<string, CallRequest>();
  private readonly toStart: [string, CallRequest][] = [];
  private readonly warned = new Set<string>();
  private agents = 0;
  private ending: Ending | undefined;
  private abortedBy: { error: unknown } | undefined;

  constructor(opened: OpenedRun, supervisor: Supervisor, recorder: Recorder) {
    this.opened = opened;
    this.supervisor = supervisor;
    this.recorder = recorder;
    this.deliveries = new Deliveries(opened.journal);
  }

  /** Rejects if the run cannot go on, whatever the script would do about it. */
  async drive(): Promise<Ending> {
    const interpreter = await Interpreter.create((message) => this.receive(message));
    this.slips.learn(this.opened.script.code);
    this.slips.learn(JSON.stringify(this.opened.args ?? null));
    interpreter.start(this.opened);
    let streak = 0;
    while (this.pending.size > 0 && this.ending?.kind !== "failed") {
      if (this.ending) this.warnOfForgottenCalls();
      this.startLiveCalls();
      if (this.deliveries.isEmpty) {
        await condition(() => !this.deliveries.isEmpty || this.abortedBy !== undefined);
        streak = 0;
      }
      const ready = this.deliveries.next();
      if (!ready) throw this.abortedBy?.error;
      this.deliver(interpreter, ready);
      if (++streak % DELIVERIES_PER_ACTIVATION === 0) await this.recorder.flush();
    }
    interpreter.reportUnhandled();
    return this.ending ?? { kind: "failed", error: NEVER_SETTLES };
  }

  private receive(message: GuestMessage): string {
    if (message.type === "call") return this.accept(message);
    if (message.type === "ended") this.ending = message.ending;
    else if (message.event.type === "warning") this.warn(message.event.text);
    else this.recorder.scriptEvent(message.event);
    return "";
  }

  private accept(request: CallRequest): string {
    const id = this.ids.next(request.call, request.scope);
    this.pending.set(id, request);
    if (request.call.kind === "agent") this.announceAgent(id, request.call, request);
    if (!this.deliveries.claim(id)) this.toStart.push([id, request]);
    return id;
  }

  private announceAgent(task: string, { prompt, role }: AgentCall, { options, site }: CallRequest): void {
    this.agents++;
    options.label = headline(options.label ?? prompt, 80);
    this.recorder.scriptEvent({ type: "task.submitted", task, role, label: options.label, phase: options.phase });
    const slip = this.slips.find(prompt);
    if (slip) this.warn(`${site}: the prompt contains "${slip}". Check the values that are put into it.`);
  }

  /** Runs between the script's turns, so a script that fails in the turn that made a call pays nothing for it. */
  private startLiveCalls(): void {
    const { maxAgents } = this.opened.limits;
    if (this.agents > maxAgents) {
      throw new Error(
        `The script asked for more than ${plural(maxAgents, "agent")}. Resume it with a higher --max-agents.`,
      );
    }
    for (const [id, { call, options }] of this.toStart.splice(0)) {
      const outcome =
        call.kind === "agent"
          ? this.supervisor.runAgent({ id, call, retries: options.retries }, options.label ?? "")
          : records.loadScript(call);
      outcome.then(
        (result) => this.deliveries.arrive(id, result),
        (error: unknown) => {
          this.abortedBy ??= { error };
        },
      );
    }
  }

  private deliver(interpreter: Interpreter, { id, outcome, pass }: Ready): void {
    const request = this.pending.get(id);
    if (!request) return;
    this.pending.delete(id);
    if (pass === undefined) this.recorder.journal({ id, kind: request.call.kind, outcome });
    if (request.call.kind === "agent") {
      const reused = pass !== undefined && pass < this.opened.pass;
      this.recorder.scriptEvent({ type: "task.ended", task: id, ...taskEnd(outcome), reused: reused || undefined });
    }
    const tokens = tokensOf(outcome.usage);
    if (outcome.kind === "failed") {
      interpreter.deliver({ id, tokens, failure: { cause: outcome.cause, error: outcome.error } }, "null");
    } else {
      this.slips.learn(outcome.json);
      interpreter.deliver({ id, tokens }, outcome.json);
    }
  }

  private warnOfForgottenCalls(): void {
    for (const { site } of this.pending.values()) {
      this.warn(
        `${site}: the script returned before this call had finished, so the run waits for it. Is an await missing?`,
      );
    }
  }

  private warn(text: string): void {
    if (this.warned.has(text)) return;
    this.warned.add(text);
    this.recorder.scriptEvent({ type: "warning", text });
  }
}
