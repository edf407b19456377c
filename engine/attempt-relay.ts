// Carries an attempt of a Temporal activity to the thread or process that does its work, and its heartbeats back.
import { randomUUID } from "node:crypto";
import type { Context } from "@temporalio/activity";
import type { Attempt, TaskHeartbeat } from "../protocol/work/tasks.js";

/** The calls of the side that does the work. `attempt` is an id that the sender makes up. */
export interface AttemptApi {
  runAttempt(attempt: string, activity: string, args: unknown[]): Promise<unknown>;
  cancelAttempt(attempt: string): Promise<void> | void;
}

export interface HeartbeatApi {
  heartbeat(attempt: string, details: TaskHeartbeat): Promise<void> | void;
}

/** The side that Temporal calls. */
export class AttemptSender implements HeartbeatApi {
  private readonly contexts = new Map<string, Context>();

  /** Resolves with the activity's result. */
  async send(context: Context, receiver: AttemptApi, args: unknown[]): Promise<unknown> {
    const id = randomUUID();
    this.contexts.set(id, context);
    context.cancelled.catch(() => receiver.cancelAttempt(id)).catch(() => undefined);
    try {
      return await receiver.runAttempt(id, context.info.activityType, args);
    } catch (error) {
      context.cancellationSignal.throwIfAborted();
      throw error;
    } finally {
      this.contexts.delete(id);
    }
  }

  readonly heartbeat = (attempt: string, details: TaskHeartbeat): void =>
    this.contexts.get(attempt)?.heartbeat(details);
}

/** The side that does the work. `activitiesFor` gives the activities, by name, as they run under one attempt. */
export function receiveAttempts(sender: HeartbeatApi, activitiesFor: (attempt: Attempt) => object): AttemptApi {
  const cancellers = new Map<string, (reason: Error) => void>();
  return {
    cancelAttempt: (id) => cancellers.get(id)?.(new Error("The attempt was cancelled.")),
    async runAttempt(id, name, args) {
      const cancelled = new Promise<never>((_resolve, reject) => cancellers.set(id, reject));
      // Not every activity waits for it.
      cancelled.catch(() => undefined);
      const heartbeat = (details: TaskHeartbeat): void =>
        void Promise.resolve(sender.heartbeat(id, details)).catch(() => undefined);
      try {
        const activity = Reflect.get(activitiesFor({ heartbeat, cancelled }), name) as (...all: unknown[]) => unknown;
        return await activity(...args);
      } finally {
        cancellers.delete(id);
      }
    },
  };
}
