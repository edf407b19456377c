import type { Opened, RunInput } from "../../protocol/runs/activities.js";
import type { Pause } from "../../protocol/runs/run.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import type { Allowance, Budget, TaskResult } from "../../protocol/work/tasks.js";
import type { Usage } from "../../protocol/work/usage.js";
import type { Recorder } from "../recorder.js";
import type { Alarms } from "./alarms.js";
import { Gate } from "./gate.js";
import { Purse } from "./purse.js";
import { Slots } from "./slots.js";

/** Decides when each agent works, by the concurrency, the rate-limit gate and the budget. */
export class AgentPool {
  readonly gate: Gate;
  readonly purse: Purse;
  private readonly slots: Slots;
  /** The main agent must answer however many subagents work, so it has a slot of its own. */
  private readonly mainSlot: Slots;
  private readonly alarms: Alarms;
  private readonly recorder: Recorder;
  private clearOpening = (): void => undefined;
  private isClosed = false;

  constructor({ limits, spending, gate }: Opened & Pick<RunInput, "gate">, alarms: Alarms, recorder: Recorder) {
    this.gate = new Gate(limits.concurrency, gate);
    this.purse = new Purse(limits, spending);
    const capacity = (): number => (!this.isClosed && this.purse.free > 0 ? this.gate.capacity : 0);
    this.slots = new Slots(capacity);
    this.mainSlot = new Slots(capacity);
    this.alarms = alarms;
    this.recorder = recorder;
    if (gate) this.planOpening();
  }

  /** Set once agents wait for a budget that is gone. */
  get pause(): Pause | undefined {
    const { slots, mainSlot } = this;
    return slots.held + mainSlot.held === 0 && slots.queued + mainSlot.queued > 0 ? this.purse.pause : undefined;
  }

  limit(budget: Budget | undefined, spentBefore: Usage): void {
    this.purse.limit(budget, spentBefore);
    this.admit();
  }

  /** Lets no further agent start. */
  close(): void {
    this.isClosed = true;
  }

  turn(task: string, isReturning: boolean, work: (allowance: Allowance) => Promise<TaskResult>): Promise<TaskResult> {
    const turn = (task === MAIN ? this.mainSlot : this.slots).hold(isReturning, async () => {
      const { closings, isRamping } = this.gate;
      let result: TaskResult | undefined;
      try {
        result = await work({ upTo: this.purse.grant(task), isProbe: isRamping || undefined });
        this.learnFrom(result, closings);
        return result;
      } finally {
        this.purse.settle(task, result?.usage);
      }
    });
    return turn.finally(() => this.admit());
  }

  private admit(): void {
    this.mainSlot.admit();
    this.slots.admit();
  }

  private learnFrom(result: TaskResult, admittedAfter: number): void {
    const wait = result.kind === "suspended" ? result.wait : undefined;
    if (wait?.reason === "rate-limit" || wait?.reason === "quota") {
      const wasOpen = this.gate.capacity > 0;
      if (!this.gate.close(wait, admittedAfter, Date.now())) return;
      this.planOpening();
      if (wasOpen) this.recorder.event({ type: "run.held", reason: wait.error, until: this.gate.opensAt });
    } else if (result.kind === "completed" || wait?.reason === "allowance") {
      this.gate.widen(admittedAfter);
    }
  }

  private planOpening(): void {
    this.clearOpening();
    this.clearOpening = this.alarms.set(this.gate.opensAt, "the provider's rate limit to lift", () => {
      this.gate.open();
      this.admit();
    });
  }
}
