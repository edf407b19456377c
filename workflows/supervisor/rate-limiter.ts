import type { RateLimiterState } from "../../protocol/runs/executions.js";
import type { Wait } from "../../protocol/work/tasks.js";

type Limit = Extract<Wait, { reason: "rate-limit" | "quota" }>;

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = { "rate-limit": 60_000, quota: 600_000 };

/**
 * Holds back one provider's agents while the provider rejects requests. After the backoff, one agent goes first, and
 * each success lets one more agent work.
 */
export class RateLimiter {
  opensAt: number;
  /** Incremented each time the limiter closes. Results of agents admitted in an earlier generation are out of date. */
  generation = 0;
  /** How many times in a row the limiter has closed without a success in between. */
  private backoffs: number;
  private allowed: number;
  private readonly maxConcurrency: number;

  constructor(maxConcurrency: number, previous?: RateLimiterState) {
    this.maxConcurrency = maxConcurrency;
    this.allowed = previous ? 0 : maxConcurrency;
    this.opensAt = previous?.opensAt ?? 0;
    this.backoffs = previous?.backoffs ?? 0;
  }

  /** How many agents may work. */
  get capacity(): number {
    return this.allowed;
  }

  get isRamping(): boolean {
    return this.backoffs > 0 || this.allowed < this.maxConcurrency;
  }

  /** What the next execution needs to continue the backoff, if one is in progress. */
  get state(): RateLimiterState | undefined {
    return this.isRamping ? { opensAt: this.opensAt, backoffs: this.backoffs } : undefined;
  }

  /** Backs off after a rejection of an agent admitted in `generation`. Returns whether the wait got longer. */
  close({ reason, retryAfterMs }: Limit, generation: number, now: number): boolean {
    const isCurrent = generation === this.generation;
    if (isCurrent) {
      this.generation++;
      this.backoffs++;
    }
    const delay = isCurrent ? Math.min(FIRST_DELAY_MS * 2 ** (this.backoffs - 1), LONGEST_DELAY_MS[reason]) : 0;
    const opensAt = now + Math.max(retryAfterMs ?? 0, delay);
    if (opensAt <= Math.max(this.opensAt, now)) return false;
    this.opensAt = opensAt;
    this.allowed = 0;
    return true;
  }

  open(): void {
    this.allowed = 1;
  }

  recordSuccess(generation: number): void {
    if (generation !== this.generation || this.allowed === 0) return;
    this.backoffs = 0;
    this.allowed = Math.min(this.allowed + 1, this.maxConcurrency);
  }
}
