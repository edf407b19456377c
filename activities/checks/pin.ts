// Records what a check consists of, so that later passes can be held to that.
import { existsSync, readFileSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { idOf, MAX_KEPT_BYTES, MODES, readContent, statWithin, versionOf } from "../../project/changes/contents.js";
import { isFile, listFolder } from "../../project/system/files.js";
import { filesIn } from "../../project/system/ripgrep.js";
import { Git } from "../../project/workspace/git.js";
import { stagedEntries } from "../../project/workspace/trees.js";
import { completedWith, type Outcome, type PinCall } from "../../protocol/work/calls.js";
import { CHECKOUT } from "../../protocol/work/changes.js";
import type { RunContext } from "../run-context.js";
import { workspaceKey } from "../tasks/changes.js";
import { type PackagesState, packagesState } from "./packages.js";
import { CODE, classifier, type Definition } from "./parts.js";
import { findRunners } from "./runners.js";

export interface Pin {
  command: string;
  definition: Definition;
  /** The position in changes.jsonl at which it was made. */
  position: number;
  /** The version of each file of the check, by its path from the workspace's root. */
  files: Record<string, string>;
  ignoredTests: string[];
  packages: PackagesState;
}

function isComparable(root: string, path: string): boolean {
  return (statWithin(root, path)?.size ?? Infinity) <= MAX_KEPT_BYTES;
}

async function listAll(root: string): Promise<string[]> {
  const paths: string[] = [];
  for await (const file of filesIn(root)) paths.push(relative(root, file));
  return paths;
}

/**
 * The paths that are part of the check now. A runner also reads what git ignores, so settings are looked for beside and
 * above the tests. Tests that are found only there are listed apart, since most are the output of a build.
 */
export async function filesOfCheck(
  root: string,
  definition: Definition,
  listed?: string[],
): Promise<{ paths: string[]; ignoredTests: string[] }> {
  const partOf = classifier(definition);
  const visible = new Set((listed ?? (await listAll(root))).filter(partOf));
  const folders = new Set([".", definition.cwd || "."]);
  for (const path of visible)
    for (let at = posix.dirname(path); !folders.has(at); at = posix.dirname(at)) folders.add(at);
  const ignored = [...folders]
    .flatMap((folder) => listFolder(join(root, folder)).map((name) => posix.join(folder, name)))
    .filter((path) => !visible.has(path));
  const settings = ignored.filter((path) => partOf(path) === "config");
  return {
    paths: [...new Set([...visible, ...settings, ...definition.files])].filter((path) => isComparable(root, path)),
    ignoredTests: ignored.filter((path) => partOf(path) === "test" && CODE.test(path) && isComparable(root, path)),
  };
}

/** Keeps a copy of each file that git lacks, so that it can be put back. */
async function versionsOf({ folder }: RunContext, root: string, paths: string[]): Promise<Pin["files"]> {
  const staged = await stagedEntries(new Git(root)).catch(() => undefined);
  const versions: Pin["files"] = {};
  for (const path of paths) {
    const stats = statWithin(root, path);
    if (!stats) continue;
    const content = await readContent(join(root, path), stats);
    const version = versionOf(content);
    versions[path] = staged?.get(path)?.id === idOf(version) ? version : await folder.changes.contents.store(content);
  }
  return versions;
}

export async function pinCheck(run: RunContext, call: PinCall): Promise<Outcome> {
  const { command, env = {}, protect = [] } = call;
  const { changes } = run.folder;
  const workspace = workspaceKey(call);
  if (workspace !== CHECKOUT) await run.worktrees.prepare(workspace, command);
  await changes.observe(workspace);
  const root = changes.rootOf(workspace);
  const cwd = relative(root, posix.resolve(root, run.setup.directory, call.cwd ?? "."));
  const listed = await listAll(root);
  const expanded = command.replace(/\$\{?(\w+)\}?/g, (whole, name: string) => env[name] ?? whole);
  const runners = findRunners(expanded, cwd, {
    read(path) {
      const isText = isFile(join(root, path)) && isComparable(root, path);
      return isText ? new TextDecoder().decode(readFileSync(join(root, path))) : undefined;
    },
    exists: (path) => existsSync(join(root, path)),
    manifests: listed.filter((path) => /^(?!.*node_modules\/)(.*\/)?package\.json$/.test(path)),
  });
  const definition = { ...runners, cwd, protect: protect.map((entry) => posix.join(run.setup.directory, entry)) };
  const { paths, ignoredTests } = await filesOfCheck(root, definition, listed);
  const pin: Pin = {
    command,
    definition,
    position: changes.read().position,
    files: await versionsOf(run, root, paths),
    ignoredTests,
    packages: packagesState(root),
  };
  const pinned = await changes.contents.store({ mode: MODES.file, bytes: Buffer.from(JSON.stringify(pin)) });
  return { ...completedWith(pinned), basis: { workspaces: [workspace], seen: pin.position } };
}

export async function loadPin({ folder }: RunContext, pinned: string): Promise<Pin> {
  const content = folder.changes.contents.load(pinned);
  if (content) return JSON.parse(content.bytes.toString()) as Pin;
  throw new Error("The record of the check as it was at the start is lost, so no pass can count. Start a new run.");
}
