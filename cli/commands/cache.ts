import {
  BYTES_PER_MB,
  cacheStatus,
  clearCache,
  type PruneOptions,
  pruneCache,
  type StoreSize,
} from "../../client/cache.js";
import { formatCount, plural } from "../../protocol/text.js";
import { formatShare } from "../../protocol/wording/format.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, say } from "../terminal.js";

export type PruneFlags = PruneOptions & JsonFlag;

function megabytes(bytes: number): string {
  return `${Number((bytes / BYTES_PER_MB).toFixed(2))} MB`;
}

function sizeText({ entries, bytes }: StoreSize): string {
  return `${formatCount(entries)} ${entries === 1 ? "entry" : "entries"}, ${megabytes(bytes)}`;
}

export async function status({ json }: JsonFlag): Promise<void> {
  const current = await cacheStatus(process.cwd());
  if (json) return printJson(current);
  const { path, maxBytes, hits, misses } = current;
  const rate = `${formatShare(hits, hits + misses)} (${formatCount(hits)} of ${plural(hits + misses, "model call")})`;
  print(
    `Store: ${path}`,
    `Size: ${sizeText(current)} of at most ${megabytes(maxBytes)}`,
    `Hit rate: ${hits + misses > 0 ? rate : "none yet. A run uses the store with --reuse."}`,
  );
}

function reportRemoved(removed: StoreSize, { json }: JsonFlag): void {
  if (json) printJson({ removed });
  else say(`Removed ${sizeText(removed)}.`);
}

export async function prune(flags: PruneFlags): Promise<void> {
  reportRemoved(await pruneCache(process.cwd(), flags), flags);
}

export async function clear(flags: JsonFlag): Promise<void> {
  reportRemoved(await clearCache(process.cwd()), flags);
}
