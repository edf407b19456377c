import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fsync, openSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { link, mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import writeFileAtomic from "write-file-atomic";
import { messageOf, systemCodeOf, UsageError } from "../../protocol/errors.js";

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

/** What `read` gives, or `undefined` if the file or folder that it reads does not exist. */
export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    const code = systemCodeOf(error);
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
}

export function listFolder(path: string): string[] {
  // An error costs more than a look, and some folders are asked for at every step.
  return (existsSync(path) && unlessMissing(() => readdirSync(path).sort())) || [];
}

/** The files at or under `path` whose names fit. It follows symbolic links, entering each real folder once. */
export function filesUnder(path: string, name: RegExp, entered = new Set<string>()): string[] {
  if (!unlessMissing(() => statSync(path))?.isDirectory()) return name.test(path) ? [path] : [];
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

/** Replaces a private file. After a crash it holds the old data or the new, whole. */
export async function writeDurably(path: string, data: string | Buffer): Promise<void> {
  await makePrivateFolder(dirname(path));
  await writeFileAtomic(path, data, { mode: PRIVATE_FILE });
  await syncFolder(dirname(path));
}

/** Writes a private file, whole, unless it is there. Of two processes that try at once, one is told that it was. */
export async function createDurably(path: string, data: string): Promise<boolean> {
  const draft = `${path}.${randomUUID()}.draft`;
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

export async function makePrivateFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: PRIVATE_FOLDER });
}

/** Makes the names in a folder survive a power cut. */
export async function syncFolder(path: string): Promise<void> {
  const folder = openSync(path, "r");
  await promisify(fsync)(folder).finally(() => closeSync(folder));
}
