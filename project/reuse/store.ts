import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { appendFile, readFile, rm, stat, utimes, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cacheFolder } from "../paths.js";
import { listFolder, PRIVATE_FILE, replaceFile } from "../system/files.js";
import { makePrivateFolder } from "../system/folders.js";

const SHARD = /^[0-9a-f]{2}$/;
/** A small file takes a whole block of the disk. */
const BLOCK_BYTES = 4096;
/** A writer prunes each time it has added this share of the limit, and makes that much room. */
const PRUNE_EVERY = 0.1;

export type Lookup = "hits" | "misses";

export interface StoreSize {
  entries: number;
  bytes: number;
}

interface EntryFile {
  path: string;
  bytes: number;
  usedAt: number;
}

/** The only folder that the store uses. A release that changes the keys or the entries takes another. */
export function storeFolder(): string {
  return join(cacheFolder(), "replies-1");
}

function onDisk(bytes: number): number {
  return Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;
}

function sizeOf(files: EntryFile[]): StoreSize {
  return { entries: files.length, bytes: files.reduce((sum, { bytes }) => sum + bytes, 0) };
}

/** It covers the key too, so an entry under another name is also damaged. */
function checksum(key: string, json: string): string {
  return hash("sha256", key + json);
}

/**
 * JSON values by digest, one plain file each, shared by all of a user's runs. It has no index, lock or link, so any
 * number of processes may use it, and any part of it may be copied or deleted at any time.
 */
export class ReplyStore {
  readonly maxBytes: number;
  readonly folder: string;
  private bytesSincePrune = Infinity;

  constructor(folder: string, maxBytes: number) {
    this.folder = folder;
    this.maxBytes = maxBytes;
  }

  /** Returns `undefined` for an entry that is missing, unreadable or damaged. Marks the entry as used. */
  async get<T>(key: string): Promise<T | undefined> {
    const path = this.pathOf(key);
    const [sum, json = ""] = (await readFile(path, "utf8").catch(() => "")).split("\n");
    if (sum !== checksum(key, json)) return undefined;
    await utimes(path, new Date(), new Date()).catch(() => undefined);
    return JSON.parse(json) as T;
  }

  async put(key: string, value: unknown): Promise<void> {
    const [path, json] = [this.pathOf(key), JSON.stringify(value)];
    makePrivateFolder(dirname(path));
    // CI may keep the store inside the project, where agents must not find it.
    const ignoreFile = join(this.folder, ".gitignore");
    if (!existsSync(ignoreFile)) await writeFile(ignoreFile, "*\n");
    await replaceFile(path, [checksum(key, json), "\n", json], { mode: PRIVATE_FILE });
    this.bytesSincePrune += onDisk(Buffer.byteLength(json));
    if (this.bytesSincePrune < this.maxBytes * PRUNE_EVERY) return;
    this.bytesSincePrune = 0;
    await this.prune({ maxBytes: this.maxBytes * (1 - PRUNE_EVERY) });
  }

  delete(key: string): Promise<void> {
    return rm(this.pathOf(key), { force: true });
  }

  /** A counter is the length of a file, since appending a byte needs no lock. */
  count(lookup: Lookup): Promise<void> {
    return appendFile(join(this.folder, lookup), ".", { mode: PRIVATE_FILE });
  }

  async countOf(lookup: Lookup): Promise<number> {
    return (await stat(join(this.folder, lookup)).catch(() => undefined))?.size ?? 0;
  }

  async size(): Promise<StoreSize> {
    return sizeOf(await this.files());
  }

  /** Removes the entries last used before `usedBefore`, and the least recently used beyond `maxBytes`. Returns what went. */
  async prune({ maxBytes = this.maxBytes, usedBefore = 0 } = {}): Promise<StoreSize> {
    let total = 0;
    const removed = (await this.files())
      .sort((a, b) => b.usedAt - a.usedAt)
      .filter(({ bytes, usedAt }) => {
        total += bytes;
        return total > maxBytes || usedAt < usedBefore;
      });
    for (const { path } of removed) await rm(path, { force: true, recursive: true });
    return sizeOf(removed);
  }

  /** Removes every entry, and resets the counters. Returns what went. */
  async clear(): Promise<StoreSize> {
    for (const lookup of ["hits", "misses"] satisfies Lookup[]) await rm(join(this.folder, lookup), { force: true });
    return this.prune({ usedBefore: Infinity });
  }

  private pathOf(key: string): string {
    return join(this.folder, key.slice(0, 2), key);
  }

  private async files(): Promise<EntryFile[]> {
    const files: EntryFile[] = [];
    for (const shard of listFolder(this.folder).filter((name) => SHARD.test(name))) {
      const looks = listFolder(join(this.folder, shard)).map(async (name) => {
        const path = join(this.folder, shard, name);
        const stats = await stat(path).catch(() => undefined);
        if (stats) files.push({ path, bytes: onDisk(stats.size), usedAt: stats.mtimeMs });
      });
      await Promise.all(looks);
    }
    return files;
  }
}
