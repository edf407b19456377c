import { createHash, hash, randomUUID } from "node:crypto";
import { type BigIntStats, existsSync, lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { systemCodeOf } from "../../protocol/errors.js";
import type { FileVersion } from "../../protocol/work/changes.js";
import type { KeyMask } from "../key-mask.js";
import { PRIVATE_FILE, unlessMissing } from "../system/files.js";
import { makePrivateFolder } from "../system/folders.js";

/** A larger file is identified by its size and mtime, and its content is not stored. */
export const MAX_KEPT_BYTES = 8 * 1024 * 1024;
/** Timestamps are this coarse on some file systems, so a more recent file can change again without a new timestamp. */
const SETTLED_MS = 2000;

export const MODES = { file: "100644", executable: "100755", link: "120000", submodule: "160000" };

export interface Content {
  mode: string;
  bytes: Buffer;
}

export function modeOf(version: string): string {
  return version.slice(0, version.indexOf(":"));
}

export function idOf(version: string): string {
  return version.slice(version.indexOf(":") + 1);
}

/** Returns `<mode>:<id>`, where the id is git's blob id for the same bytes. */
export function versionOf({ mode, bytes }: Content): string {
  return `${mode}:${createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex")}`;
}

/** The stats of a regular file or a symbolic link, and `undefined` for anything else. */
export function statFile(path: string): BigIntStats | undefined {
  const stats = unlessMissing(() => lstatSync(path, { bigint: true, throwIfNoEntry: false }));
  return stats?.isFile() || stats?.isSymbolicLink() ? stats : undefined;
}

/** Like `statFile`, but as in git, a path that leads through a symbolic link is not a file. `root` is a real path. */
export function statWithin(root: string, path: string): BigIntStats | undefined {
  const full = join(root, path);
  const stats = statFile(full);
  return stats && unlessMissing(() => realpathSync.native(dirname(full))) === dirname(full) ? stats : undefined;
}

export function modeFrom(stats: BigIntStats): string {
  return stats.isSymbolicLink() ? MODES.link : stats.mode & 0o100n ? MODES.executable : MODES.file;
}

export function versionBySize(stats: BigIntStats): string {
  return `${modeFrom(stats)}:${stats.size}@${stats.mtimeMs}`;
}

export async function readContent(path: string, stats: BigIntStats): Promise<Content> {
  return { mode: modeFrom(stats), bytes: stats.isSymbolicLink() ? readlinkSync(path, "buffer") : await readFile(path) };
}

export function fingerprintOfBytes(bytes: Buffer): string {
  return hash("sha1", bytes);
}

/** A fingerprint for detecting changes to a file. Unlike `Contents.capture`, it stores nothing. */
export function fingerprintOf(path: string): string | null {
  const stats = statFile(path);
  if (!stats?.isFile()) return null;
  return stats.size > MAX_KEPT_BYTES ? versionBySize(stats) : fingerprintOfBytes(readFileSync(path));
}

/** A content-addressed store for the file versions that git does not have. */
export class Contents {
  private readonly folder: string;
  private readonly keyMask: KeyMask;
  private readonly versions = new Map<string, { stamp: string; version: FileVersion }>();

  constructor(folder: string, keyMask: KeyMask) {
    this.folder = folder;
    this.keyMask = keyMask;
  }

  /** Stores the file's current content, and returns its version. */
  async capture(path: string, stats = statFile(path)): Promise<FileVersion> {
    if (!stats) return null;
    if (stats.size > MAX_KEPT_BYTES) return versionBySize(stats);
    const stamp = `${stats.ino}/${stats.size}/${stats.mtimeNs}/${stats.ctimeNs}`;
    const known = this.versions.get(path);
    if (known?.stamp === stamp) return known.version;
    const isSettled = Date.now() - Number(stats.ctimeMs) > SETTLED_MS;
    const content = await readContent(path, stats).catch((error: unknown) => systemCodeOf(error));
    if (typeof content !== "object") return content === "ENOENT" ? null : versionBySize(stats);
    const version = await this.store(content);
    if (isSettled) this.versions.set(path, { stamp, version });
    return version;
  }

  async store(content: Content): Promise<string> {
    const version = versionOf(content);
    const path = join(this.folder, idOf(version));
    if (existsSync(path)) return version;
    const draft = join(this.folder, `.${randomUUID()}`);
    makePrivateFolder(this.folder);
    await writeFile(draft, this.keyMask.bytes(content.bytes), { mode: PRIVATE_FILE });
    await rename(draft, path);
    return version;
  }

  /** Returns `undefined` if the content was not stored, is corrupt, or holds a key that this process lacks. */
  load(version: string): Content | undefined {
    const path = join(this.folder, idOf(version));
    const content = existsSync(path)
      ? { mode: modeOf(version), bytes: this.keyMask.restoreBytes(readFileSync(path)) }
      : undefined;
    return content && versionOf(content) === version ? content : undefined;
  }
}
