import { setTimeout as sleep } from "node:timers/promises";
import type { Draft } from "../../project/records/draft.js";
import type { RemoteConnection } from "../../project/remote-agents/connection.js";
import type { Content, RemoteTask } from "../../project/remote-agents/remote-task.js";
import { digest } from "../../protocol/digest.js";
import type { Agent } from "../agent/driver.js";
import { textOfContent } from "./content.js";

const POLL_MS = { first: 100, longest: 2000 };
/** A connection can die without a sign, so a stream is renewed, and a poll is given up, after this long. */
const CONNECTION_MS = 60_000;

async function withinLimit<T>(stop: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), CONNECTION_MS);
  try {
    return await work(AbortSignal.any([stop, limit.signal]));
  } finally {
    clearTimeout(timer);
    limit.abort();
  }
}

/** Waits for a remote task to change, and reports only its changes to the watchdog as progress. */
export class TaskWatcher {
  private readonly agent: Agent;
  private seen: string | undefined;
  private pollMs = POLL_MS.first;
  private draft: Draft | undefined;

  constructor(agent: Agent) {
    this.agent = agent;
  }

  async get(connection: RemoteConnection, id: string): Promise<RemoteTask> {
    const task = await withinLimit(this.agent.control.signal, (signal) => connection.get(id, signal));
    // Some servers put the time of the poll into the status, so its key is left out.
    const seen = digest(JSON.stringify([task.state, task.status, task.output, task.messageIds.length]));
    if (seen !== this.seen) this.noteChange(task.status);
    this.seen = seen;
    return task;
  }

  /** The task at the next look. A stream says only when to look, so nothing is lost when one is dropped. */
  async next(connection: RemoteConnection, id: string): Promise<RemoteTask> {
    const { signal: stop } = this.agent.control;
    if (connection.card.capabilities?.streaming)
      await withinLimit(stop, (signal) => this.listen(connection, id, signal));
    await sleep(this.pollMs, undefined, { signal: stop });
    this.pollMs = Math.min(this.pollMs * 1.5, POLL_MS.longest);
    return this.get(connection, id);
  }

  close(): void {
    this.draft?.end();
  }

  private async listen(connection: RemoteConnection, id: string, signal: AbortSignal): Promise<void> {
    // A stream begins with the task as it already was.
    let isFirst = true;
    for await (const { state = "working", status } of connection.updates(id, signal)) {
      if (!isFirst) this.noteChange(status);
      isFirst = false;
      if (state !== "working" && state !== "submitted") return;
    }
  }

  private noteChange(status: Content[]): void {
    const { run, task, transcript, control } = this.agent;
    control.progress();
    this.pollMs = POLL_MS.first;
    if (status.length === 0) return;
    this.draft?.end();
    this.draft = run.folder.draft(task.id, transcript.entries.length);
    this.draft.add(run.keyMask.text(textOfContent(status)));
  }
}
