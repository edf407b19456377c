import { say } from "./terminal.js";

interface Pausable {
  pause(): Promise<unknown>;
}

/** Makes SIGTERM pause the work, even if the signal comes while the work is still being started. */
export class Termination {
  isRequested = false;
  private readonly work: Pausable[] = [];

  constructor() {
    // A repeated signal is ignored, since wrappers such as npm pass on one that their whole group was sent.
    process.on("SIGTERM", () => {
      if (this.isRequested) return;
      this.isRequested = true;
      say("Pausing on SIGTERM. Finished work is kept.");
      for (const one of this.work) void one.pause();
    });
  }

  add<W extends Pausable>(work: W): W {
    this.work.push(work);
    if (this.isRequested) void work.pause();
    return work;
  }
}
