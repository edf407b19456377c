import type { FailedAttempt } from "./deliver.js";
import type { DeliveryFailure } from "./outbox.js";
import type { Receiver } from "./receivers.js";

/** A webhook gets about an hour, to outlast an outage. A command that fails may have done its work all the same. */
const MAX_ATTEMPTS = { webhook: 16, command: 5 };
const FIRST_DELAY_MS = 1000;
const MAX_DELAY_MS = 600_000;

interface Attempt extends FailedAttempt {
  receiver: Pick<Receiver, "kind" | "fingerprint">;
  queuedAt: number;
  now: number;
}

/**
 * The receiver's state after a failed attempt. `attempts` is 0 if the notification is given up. Those that have waited
 * behind one that used up its attempts get one each, so a dead receiver cannot keep the host for ever.
 */
export function afterFailure(before: DeliveryFailure | undefined, attempt: Attempt): DeliveryFailure {
  const { error, isFinal, retryAfterMs = 0, receiver, queuedAt, now } = attempt;
  const { attempts = 0, dropped = 0, exhaustedAt } = before ?? {};
  const isExhausted = attempts + 1 >= MAX_ATTEMPTS[receiver.kind];
  const isGivenUp = isExhausted || isFinal === true || queuedAt < (exhaustedAt ?? 0);
  const backoffMs = isGivenUp ? 0 : FIRST_DELAY_MS * 2 ** attempts;
  return {
    error,
    fingerprint: receiver.fingerprint,
    attempts: isGivenUp ? 0 : attempts + 1,
    retryAt: now + Math.min(Math.max(backoffMs, retryAfterMs), MAX_DELAY_MS),
    dropped: dropped + Number(isGivenUp),
    exhaustedAt: isExhausted ? now : exhaustedAt,
  };
}
