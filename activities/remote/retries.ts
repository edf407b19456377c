import { hasFault, type RemoteError } from "../../project/remote-agents/errors.js";

const DELAY_MS = { first: 250, longest: 5000 };
/** Each of these may have started the work, on a server that does not recognize a message's id. */
const MAX_UNCERTAIN_SENDS = 3;
/** Tries, over about 8 s, at a server that has never answered in this run, and so may have a wrong address. */
const MAX_FIRST_CONTACTS = 6;
const LASTING = 3;

/** Decides whether, and when, a failed request to a remote agent is made again. */
export class Retries {
  private failures = 0;
  private uncertainSends = 0;

  /** True once for each outage, when it is more than one dropped connection. */
  get isLasting(): boolean {
    return this.failures === LASTING;
  }

  reset(): void {
    [this.failures, this.uncertainSends] = [0, 0];
  }

  noteFailedSend(error: unknown): void {
    if (!hasFault(error, "busy")) this.uncertainSends++;
  }

  /** A task that exists is waited for as long as it takes, which the watchdog counts as silence. */
  delayAfter({ fault }: RemoteError, known: { hasTask: boolean; hasAnswered: boolean }): number | undefined {
    const delayMs = Math.min(DELAY_MS.first * 2 ** this.failures++, DELAY_MS.longest);
    const mayPass = ["busy", "unreachable", "broken"].includes(fault);
    if (known.hasTask) return mayPass || fault === "bad-request" ? delayMs : undefined;
    const isPatient = known.hasAnswered || this.failures < MAX_FIRST_CONTACTS;
    return mayPass && isPatient && this.uncertainSends < MAX_UNCERTAIN_SENDS ? delayMs : undefined;
  }
}
