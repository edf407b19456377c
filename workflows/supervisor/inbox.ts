import { Trigger } from "@temporalio/workflow";
import type { Decision, InboxItem } from "../../protocol/runs/control.js";
import type { Recorder } from "../recorder.js";

/** Where tasks wait for the user's decisions. Item ids are stable within a pass, so each item is decided only once. */
export class Inbox {
  private readonly recorder: Recorder;
  private readonly decisions = new Map<string, Decision>();
  private readonly waiting = new Map<string, { item: InboxItem; decision: Trigger<Decision> }>();

  constructor(recorder: Recorder) {
    this.recorder = recorder;
  }

  async ask(item: InboxItem): Promise<Decision> {
    const made = this.decisions.get(item.id);
    if (made) return made;
    const decision = new Trigger<Decision>();
    this.waiting.set(item.id, { item, decision });
    this.recorder.event({ type: "inbox", item });
    try {
      return await decision;
    } finally {
      this.waiting.delete(item.id);
    }
  }

  /** A granted rule also wakes the other tasks that wait for it. Each checks its action again, and may ask again. */
  decide(decision: Decision): void {
    this.decisions.set(decision.item, decision);
    this.waiting.get(decision.item)?.decision.resolve(decision);
    if (decision.rule === undefined) return;
    for (const other of this.waiting.values())
      if (other.item.always?.rule === decision.rule) other.decision.resolve(decision);
  }
}
