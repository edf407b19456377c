import { CancellationScope, sleep } from "@temporalio/workflow";

/** Longer than any run. */
const NEVER = "3650d";

/**
 * Puts lines of text on the timeline, which is the first thing that Temporal's web UI shows of an execution. Each is the
 * summary of a timer that never fires, and ends when that is cancelled.
 */
export class TimelineLabels {
  private readonly root = CancellationScope.current();
  private readonly shown = new Map<string, CancellationScope>();

  /** Shows these labels from now on, in place of the earlier ones. */
  show(labels: string[]): void {
    for (const [label, scope] of this.shown) if (!labels.includes(label) && this.shown.delete(label)) scope.cancel();
    for (const summary of labels) {
      if (this.shown.has(summary)) continue;
      const scope = new CancellationScope({ cancellable: true, parent: this.root });
      this.shown.set(summary, scope);
      scope.run(() => sleep(NEVER, { summary })).catch(() => undefined);
    }
  }
}
