import type { PromptResponse, UsageUpdate } from "@agentclientprotocol/sdk/unstable";
import type { TranscriptEntry } from "../../protocol/work/transcript.js";
import { NO_USAGE, type Usage } from "../../protocol/work/usage.js";

/** Turns what one process of a CLI says of its session's use into amounts that add up. */
export class Meter {
  /** What the CLI's running total stood at when it was last recorded. */
  private countedUsd: number;
  private isPriced = false;
  private contextTokens = 0;

  constructor(conversation: TranscriptEntry[], session: string) {
    const at = conversation.findIndex((entry) => entry.kind === "turn" && entry.session === session);
    const costs = conversation
      .slice(at)
      .map((entry) => (at >= 0 && entry.kind === "spending" && entry.usage.costUsd) || 0);
    this.countedUsd = costs.reduce((sum, cost) => sum + cost, 0);
  }

  /** What has been spent since the last update, if anything. */
  take({ used, cost }: UsageUpdate): Usage | undefined {
    this.contextTokens = used;
    if (cost?.currency !== "USD") return undefined;
    this.isPriced = true;
    // Some CLIs count from nothing again in a new process. The margin is for the rounding of a sum.
    const costUsd = cost.amount < this.countedUsd - 1e-9 ? cost.amount : cost.amount - this.countedUsd;
    this.countedUsd = cost.amount;
    return costUsd > 1e-9 ? { ...NO_USAGE, costUsd } : undefined;
  }

  /** The tokens of a turn. Without a count, they are at least those of its context. */
  endTurn(usage?: PromptResponse["usage"]): Usage {
    const { inputTokens = this.contextTokens, outputTokens = 0, totalTokens = 0 } = usage ?? {};
    this.contextTokens = 0;
    // Only the total holds the cached tokens in every CLI.
    return {
      inputTokens: Math.max(inputTokens, totalTokens - outputTokens),
      outputTokens,
      costUsd: this.isPriced ? 0 : null,
    };
  }
}
