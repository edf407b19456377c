import { plural } from "../../protocol/text.js";
import type { Outbox } from "./outbox.js";
import { queuesSentBy, type Receiver, receiverProblem } from "./receivers.js";

/** Why the receiver does not get its notifications, or nothing if its latest attempt went well. */
export function troubleWith(receiver: Receiver, outbox: Outbox): string | undefined {
  const name = `The ${receiver.kind} under [notify]`;
  const problem = receiverProblem(receiver);
  if (problem) return `${name} cannot be used: ${problem}`;
  const queues = queuesSentBy(receiver).map((queue) => outbox.queue(queue));
  const failure = queues.map((queue) => queue.failure()).find((one) => one?.fingerprint === receiver.fingerprint);
  if (!failure) return undefined;
  const lost = failure.dropped > 0 ? ` It has missed ${plural(failure.dropped, "notification")}.` : "";
  return `${name} is failing: ${failure.error}${lost} Once that is mended, try it with: stepflow doctor --notify`;
}
