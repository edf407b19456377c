import type { AgentTask } from "../protocol/activities.js";
import type { Outcome } from "../protocol/calls.js";
import type { Limits } from "../protocol/run.js";
import { tasks } from "./activities.js";
import type { Recorder } from "./recorder.js";
import { Slots } from "./slots.js";

/** Decides when each task works. Whatever asks for tasks only submits them and awaits their outcomes. */
export class Supervisor {
  private readonly slots: Slots;
  private readonly recorder: Recorder;
  private haltedBy: Error | undefined;

  constructor(limits: Limits, recorder: Recorder) {
    this.slots = new Slots(limits.concurrency);
    this.recorder = recorder;
  }

  /** Rejects only if no agent can work any more. A task's own failure is an outcome. */
  runAgent(task: AgentTask, label: string): Promise<Outcome> {
    return this.slots.hold(async () => {
      if (this.haltedBy) throw this.haltedBy;
      this.recorder.liveEvent({ type: "task.state", task: task.id, state: "working" });
      const result = await tasks(`${task.call.role}: ${label}`).runAgent(task);
      if (result.kind !== "halted") return result;
      this.haltedBy = new Error(result.error);
      throw this.haltedBy;
    });
  }
}
