import { BYTES_PER_MB, openStore, userStore } from "../project/reuse/open.js";
import type { StoreSize } from "../project/reuse/store.js";
import { DAY_MS } from "../protocol/duration.js";
import { UsageError } from "../protocol/errors.js";

export { BYTES_PER_MB, type StoreSize };

/** `hits` and `misses` count model calls since the store was last cleared. */
export interface CacheStatus extends StoreSize {
  path: string;
  maxBytes: number;
  hits: number;
  misses: number;
}

export interface PruneOptions {
  /** In MB. */
  maxSize?: string;
  /** In days. */
  olderThan?: string;
}

/** Rejects if a run in `cwd` could not use the store. */
export async function cacheStatus(cwd: string): Promise<CacheStatus> {
  const store = await openStore(cwd);
  const [size, hits, misses] = await Promise.all([store.size(), store.countOf("hits"), store.countOf("misses")]);
  return { path: store.folder, ...size, maxBytes: store.maxBytes, hits, misses };
}

function amountOf(given: string, flag: string, unit: string): number {
  if (/^\d+(\.\d+)?$/.test(given)) return Number(given);
  throw new UsageError(`${flag} must be a number of ${unit}, such as 30. It was "${given}".`);
}

/** Returns what was removed. */
export function pruneCache(cwd: string, { maxSize, olderThan }: PruneOptions): Promise<StoreSize> {
  return userStore(cwd).prune({
    maxBytes: maxSize === undefined ? undefined : amountOf(maxSize, "--max-size", "MB") * BYTES_PER_MB,
    usedBefore: olderThan === undefined ? 0 : Date.now() - amountOf(olderThan, "--older-than", "days") * DAY_MS,
  });
}

/** Returns what was removed. */
export function clearCache(cwd: string): Promise<StoreSize> {
  return userStore(cwd).clear();
}
