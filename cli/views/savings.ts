import type { RunDetails } from "../../client/inspect.js";
import { formatCount, plural } from "../../protocol/text.js";
import { formatShare, localTime } from "../../protocol/wording/format.js";
import { formatUsage, tokensOf, type Usage } from "../../protocol/work/usage.js";

function reuseLine({ reuse }: Usage): string | undefined {
  if (!reuse) return undefined;
  const saving = reuse.hits > 0 ? `, which saved ${formatUsage(reuse.saved)}` : "";
  return `Reused ${formatCount(reuse.hits)} of ${plural(reuse.hits + reuse.misses, "model call")} with reuse on${saving}.`;
}

function promptCacheLine({ cachedTokens, inputTokens }: Usage): string | undefined {
  if (!cachedTokens) return undefined;
  return `${formatShare(cachedTokens, inputTokens)} of the input was read from the provider's prompt cache.`;
}

function lastRunLine({ lastRealRun: last }: RunDetails): string | undefined {
  if (!last) return undefined;
  const saving = tokensOf(last.saved) > 0 ? ` Reuse saved it ${formatUsage(last.saved)}.` : "";
  return `The last real run of this script, ${last.runId} of ${localTime(last.createdAt)}, cost ${formatUsage(last.usage)}.${saving}`;
}

/** What a summary says of costs, beyond the run's total. */
export function savingLines(details: RunDetails): string[] {
  const lines = [reuseLine(details.spent), promptCacheLine(details.spent), lastRunLine(details)];
  return lines.filter((line) => line !== undefined);
}
