import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fsync, openSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { chmod, chown, link, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf, systemCodeOf, UsageError } from "../../protocol/errors.js";
import { makePrivateFolder } from "./folders.js";
import { checkLeases } from "./leases.js";

type Content = string | Uint8Array | string[];

export const PRIVATE_FILE = 0o600;

/** Returns the result of `read`, or `undefined` if the file or folder that it reads does not exist. */
export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    const code = systemCodeOf(error);
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
}

export function isFolder(path: string): boolean {
  return unlessMissing(() => statSync(path))?.isDirectory() === true;
}

export function isFile(path: string): boolean {
  return unlessMissing(() => statSync(path))?.isFile() === true;
}

export function listFolder(path: string): string[] {
  // Checking first is cheaper than catching an error, and some folders are listed at every step.
  return (existsSync(path) && unlessMissing(() => readdirSync(path).sort())) || [];
}

/** The paths of the folder's own .json files. */
export function jsonFilesIn(folder: string): string[] {
  return listFolder(folder).flatMap((name) => (name.endsWith(".json") ? join(folder, name) : []));
}

/** Returns the files at or under `path` that match `name`. Follows symbolic links, entering each real folder once. */
export function filesUnder(path: string, name: RegExp, entered = new Set<string>()): string[] {
  if (!isFolder(path)) return name.test(path) ? [path] : [];
  const real = realpathSync(path);
  if (entered.has(real)) return [];
  entered.add(real);
  return listFolder(path).flatMap((entry) => filesUnder(join(path, entry), name, entered));
}

/** A file that a person wrote, without its byte order mark and with `\n` line ends. */
export function readUserText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw new UsageError(
      error instanceof TypeError
        ? `${path} is not UTF-8 text. Save it as UTF-8.`
        : `Cannot read ${path}: ${messageOf(error).replace(/^\w+: |, \w+( '.*')?$/gs, "")}.`,
    );
  }
}

/** Reads a file that {@link writeJson} wrote. */
export function readJson<T>(path: string): T | undefined {
  const text = unlessMissing(() => readFileSync(path, "utf8"));
  try {
    return text === undefined ? undefined : (JSON.parse(text) as T);
  } catch (error) {
    throw new UsageError(`${path} is damaged (${messageOf(error)}). Restore it from a backup, or remove it.`);
  }
}

export function writeJson(path: string, value: unknown): Promise<void> {
  return writeDurably(path, `${JSON.stringify(value)}\n`);
}

/**
 * Replaces the file's contents atomically. An existing file keeps its mode and owner, and a new file gets `mode`. The
 * `write-file-atomic` package is not used because it can write partial data and report success when the disk fills up.
 */
export async function replaceFile(
  path: string,
  data: Content,
  { mode, draftName }: { mode?: number; draftName?: string } = {},
): Promise<void> {
  const before = statSync(path, { throwIfNoEntry: false });
  const draft = draftBeside(path, draftName);
  try {
    // A draft left by a crash may be read-only.
    if (draftName) await rm(draft, { force: true });
    await writeFile(draft, data, { mode: before?.mode ?? mode, flush: true });
    if (before) {
      // Only root may change a file's owner, so a failure is ignored.
      await chown(draft, before.uid, before.gid).catch(() => undefined);
      await chmod(draft, before.mode);
    }
    checkLeases();
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

function draftBeside(path: string, name = `.${randomUUID()}.draft`): string {
  return join(dirname(path), name);
}

/** Replaces a private file atomically. After a crash it holds either the complete old data or the complete new data. */
export async function writeDurably(path: string, data: Content): Promise<void> {
  makePrivateFolder(dirname(path));
  await replaceFile(path, data, { mode: PRIVATE_FILE });
  await syncFolder(dirname(path));
}

/** Creates a private file atomically. Returns false if it exists, so only one of two racing processes gets true. */
export async function createDurably(path: string, data: string): Promise<boolean> {
  const draft = draftBeside(path);
  await writeDurably(draft, data);
  try {
    await link(draft, path);
    await syncFolder(dirname(path));
    return true;
  } catch (error) {
    if (systemCodeOf(error) === "EEXIST") return false;
    throw error;
  } finally {
    await rm(draft);
  }
}

/** Syncs a folder, so that its directory entries survive a power cut. */
export async function syncFolder(path: string): Promise<void> {
  const folder = openSync(path, "r");
  await promisify(fsync)(folder).finally(() => closeSync(folder));
}
