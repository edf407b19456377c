// A process that sends one queue's notifications in order, until none is left or one must wait. The host starts it with
// a run's environment, since Node reads variables such as NODE_EXTRA_CA_CERTS only at its start. It outlives a host
// that is killed, and records its own results.
import { setTimeout as sleep } from "node:timers/promises";
import { log } from "../../engine/log.js";
import { deliver } from "./deliver.js";
import { Queue } from "./outbox.js";
import { queuesSentBy, type Receiver, receiversOf } from "./receivers.js";
import { afterFailure } from "./retry.js";

/** Slack takes one message a second. */
const WEBHOOK_INTERVAL_MS = 1000;

async function sendAll(queue: Queue, receiver: Receiver): Promise<void> {
  for (let [next] = queue.pending(); next; [next] = queue.pending()) {
    const recorded = queue.failure();
    const before = recorded?.fingerprint === receiver.fingerprint ? recorded : undefined;
    if (before && before.retryAt > Date.now()) return;
    const failed = await deliver(receiver, next);
    const failure =
      failed && afterFailure(before, { ...failed, receiver, queuedAt: Date.parse(next.at), now: Date.now() });
    if (failure?.attempts === 0) log(`The ${receiver.kind} under [notify] never got "${next.title}"`, failure.error);
    if (!failure?.attempts) await queue.finish(next);
    await queue.setFailure(failure);
    if (failure?.attempts) return;
    if (receiver.kind === "webhook" && queue.pending().length > 0) await sleep(WEBHOOK_INTERVAL_MS);
  }
}

const queue = new Queue(process.argv[2] ?? "");
const receiver = receiversOf(process.env).find((one) => queuesSentBy(one).includes(queue.name));
if (receiver) await queue.lock.hold(() => sendAll(queue, receiver));
// The receiver has been taken out of the config.
else process.exitCode = 1;
