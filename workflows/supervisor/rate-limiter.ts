import type { RateLimiterState } from "../../protocol/runs/activities.js";
import type { Wait } from "../../protocol/work/tasks.js";

type Limit = Extract<Wait, { reason: "rate-limit" | "quota" }>;

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = { "rate-limit": 60_000, quota: 600_000 };

/**
 * Holds back one provider's agents while the provider rejects requests. After the backoff, one agent goes first, and
 * each success lets one more agent work.
 */
export class RateLimiter {
  opensAt = 0;
  /** Incremented each time the limiter closes. Results of agents admitted in an earlier generation are old news. */
  closings = 0;
  private strikes = 0;
  private width: number;
  private readonly fullWidth: number;

  constructor(fullWidth: number, carried?: RateLimiterState) {
    this.fullWidth = fullWidth;
    this.width = carried ? 0 : fullWidth;
    Object.assign(this, carried);
  }

  /** How many agents may work. */
  get capacity(): number {
    return this.width;
  }

  get isRamping(): boolean {
    return this.strikes > 0 || this.width < this.fullWidth;
  }

  get carried(): RateLimiterState | undefined {
    return this.isRamping ? { opensAt: this.opensAt, strikes: this.strikes } : undefined;
  }

  /** Backs off after a rejection of an agent admitted in `generation`. Returns whether the wait got longer. */
  close({ reason, retryAfterMs }: Limit, admittedAfter: number, now: number): boolean {
    const isNews = admittedAfter === this.closings;
    if (isNews) {
      this.closings++;
      this.strikes++;
    }
    const backOff = isNews ? Math.min(FIRST_DELAY_MS * 2 ** (this.strikes - 1), LONGEST_DELAY_MS[reason]) : 0;
    const opensAt = now + Math.max(retryAfterMs ?? 0, backOff);
    if (opensAt <= Math.max(this.opensAt, now)) return false;
    this.opensAt = opensAt;
    this.width = 0;
    return true;
  }

  open(): void {
    this.width = 1;
  }

  widen(admittedAfter: number): void {
    if (admittedAfter !== this.closings || this.width === 0) return;
    this.strikes = 0;
    this.width = Math.min(this.width + 1, this.fullWidth);
  }
}
