// The plugins that `stepflow plugin add` has recorded.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { stepflowHome } from "../paths.js";
import { readJson, writeJson } from "../system/files.js";
import { makePrivateFolder } from "../system/folders.js";
import { Git } from "../workspace/git.js";
import { pluginsIn } from "./manifest.js";

export interface AddedSource {
  /** A folder's absolute path, or a git URL. */
  source: string;
  /** The folder itself, or the URL's clone. */
  folder: string;
  /** The names of the folder's plugins that have been removed. */
  removed?: string[];
}

const GIT_URL = /^([a-z+]+:\/\/|[\w.-]+@[\w.-]+:)/i;

export function addedSources(): AddedSource[] {
  return readJson<{ sources: AddedSource[] }>(stepflowHome("plugins.json"))?.sources ?? [];
}

/** The name of a plugin that has no manifest. */
export function nameOfSource(source: string): string {
  return basename(source.replace(/(\.git)?\/?(#.*)?$/, ""));
}

function namesIn({ source, folder, removed = [] }: AddedSource): string[] {
  return pluginsIn(folder, [], nameOfSource(source)).flatMap(({ name }) => (removed.includes(name) ? [] : name));
}

/** Records the sources, and deletes the clones that are no longer among them. */
async function save(sources: AddedSource[]): Promise<void> {
  const dropped = addedSources().filter(({ folder }) => !sources.some((kept) => kept.folder === folder));
  await writeJson(stepflowHome("plugins.json"), { sources });
  for (const { source, folder } of dropped) if (source !== folder) await rm(folder, { recursive: true, force: true });
}

async function clone(source: string): Promise<string> {
  const [url = "", revision] = source.split("#");
  const folder = stepflowHome("plugins", randomUUID().slice(0, 8));
  makePrivateFolder(stepflowHome("plugins"));
  const branch = revision ? [`--branch=${revision}`] : [];
  try {
    await new Git(stepflowHome("plugins")).run("clone", "--quiet", "--depth=1", ...branch, "--", url, folder);
  } catch (error) {
    throw new UsageError(`Cannot clone it. ${messageOf(error).replace(/^git failed in .*?: /, "")}`);
  }
  return folder;
}

/** Adds the plugins of a folder or a git URL, in place of any of the same names. Returns their names. */
export async function addPlugins(cwd: string, given: string): Promise<string[]> {
  const isUrl = GIT_URL.test(given);
  const path = resolve(cwd, given);
  if (!isUrl && !existsSync(path)) throw new UsageError(`${given} is neither a folder nor a git URL.`);
  // A URL is recorded without its user and password.
  const source = isUrl ? given.replace(/^(https?:\/\/)[^/]*@/, "$1") : path;
  const added = { source, folder: isUrl ? await clone(given) : path };
  const names = namesIn(added);
  if (names.length === 0) {
    if (isUrl) await rm(added.folder, { recursive: true, force: true });
    throw new UsageError(noPluginIn(source));
  }
  const others = addedSources().filter((other) => other.source !== source);
  await save([...without(others, names), added]);
  return names;
}

export function noPluginIn(source: string): string {
  return `${source} holds no plugin. One has .claude-plugin/plugin.json, or a folder of skills, commands, agents or workflows.`;
}

function without(sources: AddedSource[], names: string[]): AddedSource[] {
  return sources.flatMap((added) => {
    const own = namesIn(added);
    const gone = own.filter((name) => names.includes(name));
    if (gone.length === 0) return [added];
    return gone.length === own.length ? [] : [{ ...added, removed: [...(added.removed ?? []), ...gone] }];
  });
}

/** Removes one plugin by its name, or all of a source's. Returns whether there was one. The user's own folder stays. */
export async function removePlugins(cwd: string, given: string): Promise<boolean> {
  const before = addedSources();
  const isNamed = before.some((added) => namesIn(added).includes(given));
  const after = isNamed
    ? without(before, [given])
    : before.filter(({ source }) => ![given, resolve(cwd, given)].includes(source));
  if (!isNamed && after.length === before.length) return false;
  await save(after);
  return true;
}
