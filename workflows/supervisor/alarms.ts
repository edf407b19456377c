import { CancellationScope, sleep } from "@temporalio/workflow";

interface Alarm {
  at: number;
  /** What Temporal's web UI says that the timer waits for. */
  purpose: string;
  ring: () => void;
}

/** Every deadline of a workflow on one durable timer, set for the earliest, so that deadlines do not fill the history. */
export class Alarms {
  private readonly root = CancellationScope.current();
  private readonly pending = new Set<Alarm>();
  private timer: { at: number; scope: CancellationScope } | undefined;

  /** Gives the function that clears the alarm. */
  set(at: number, purpose: string, ring: () => void): () => void {
    const alarm = { at, purpose, ring };
    this.pending.add(alarm);
    this.arm(alarm);
    return () => this.pending.delete(alarm);
  }

  private arm({ at, purpose }: Alarm): void {
    if (this.timer && this.timer.at <= at) return;
    this.timer?.scope.cancel();
    const timer = { at, scope: new CancellationScope({ cancellable: true, parent: this.root }) };
    this.timer = timer;
    timer.scope
      .run(() => sleep(Math.max(1, Math.ceil(at - Date.now())), { summary: purpose }))
      .then(
        () => this.timer === timer && this.ringDue(Math.max(at, Date.now())),
        () => undefined,
      );
  }

  private ringDue(now: number): void {
    this.timer = undefined;
    for (const alarm of [...this.pending].sort((a, b) => a.at - b.at)) {
      if (alarm.at > now) this.arm(alarm);
      else if (this.pending.delete(alarm)) alarm.ring();
    }
  }
}
