import type { PromptResponse, UsageUpdate } from "@agentclientprotocol/sdk/unstable";
import type { TranscriptEntry } from "../../protocol/work/transcript.js";
import { NO_USAGE, type Usage } from "../../protocol/work/usage.js";

/** Converts the running totals that a CLI process reports into increments of usage, which can be summed. */
export class UsageTracker {
  /** The CLI's running total when it was last recorded. */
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

  /** Returns the cost since the previous update, if any. */
  recordUpdate({ used, cost }: UsageUpdate): Usage | undefined {
    this.contextTokens = used;
    if (cost?.currency !== "USD") return undefined;
    this.isPriced = true;
    // Some CLIs restart their total from zero in a new process. The margin allows for floating-point rounding.
    const costUsd = cost.amount < this.countedUsd - 1e-9 ? cost.amount : cost.amount - this.countedUsd;
    this.countedUsd = cost.amount;
    return costUsd > 1e-9 ? { ...NO_USAGE, costUsd } : undefined;
  }

  /** Returns the turn's token usage. If the CLI reports none, the size of its context serves as a lower bound. */
  endTurn(usage?: PromptResponse["usage"]): Usage {
    const { inputTokens = this.contextTokens, outputTokens = 0, totalTokens = 0 } = usage ?? {};
    this.contextTokens = 0;
    // `totalTokens` is the only count that includes cached tokens in every CLI.
    return {
      inputTokens: Math.max(inputTokens, totalTokens - outputTokens),
      outputTokens,
      costUsd: this.isPriced ? 0 : null,
    };
  }
}
