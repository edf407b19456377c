import { CancellationScope, sleep } from "@temporalio/workflow";

interface Timer {
  at: number;
  /** What Temporal's web UI says that the timer waits for. */
  purpose: string;
  fire: () => void;
}

/** Keeps all of a workflow's deadlines on one durable timer, set for the earliest, to keep the history short. */
export class Timers {
  private readonly root = CancellationScope.current();
  private readonly pending = new Set<Timer>();
  private timer: { at: number; scope: CancellationScope } | undefined;

  /** Returns a function that cancels the deadline. */
  set(at: number, purpose: string, fire: () => void): () => void {
    const deadline = { at, purpose, fire };
    this.pending.add(deadline);
    this.arm(deadline);
    return () => this.pending.delete(deadline);
  }

  private arm({ at, purpose }: Timer): void {
    if (this.timer && this.timer.at <= at) return;
    this.timer?.scope.cancel();
    const timer = { at, scope: new CancellationScope({ cancellable: true, parent: this.root }) };
    this.timer = timer;
    timer.scope
      .run(() => sleep(Math.max(1, Math.ceil(at - Date.now())), { summary: purpose }))
      .then(
        () => this.timer === timer && this.fireDue(Math.max(at, Date.now())),
        () => undefined,
      );
  }

  private fireDue(now: number): void {
    this.timer = undefined;
    for (const deadline of [...this.pending].sort((a, b) => a.at - b.at)) {
      if (deadline.at > now) this.arm(deadline);
      else if (this.pending.delete(deadline)) deadline.fire();
    }
  }
}
