import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { ANY_FILE, type FileChange, type FileVersion } from "../../protocol/work/changes.js";
import { type Contents, MAX_KEPT_BYTES, statWithin } from "./contents.js";
import type { WorkspaceState } from "./history.js";
import { type Scan, scan } from "./scan.js";

export const MAX_TOTAL_BYTES = 256 * 1024 * 1024;

interface Request {
  root: string;
  state: WorkspaceState;
  contents: Contents;
  isExcluded(path: string): boolean;
  /** Looks only at the files that tools have written, which takes no `git status`. */
  onlyKnownFiles: boolean;
  hasCommands: boolean;
}

interface Version {
  changes: FileChange[];
  /** Set if the workspace gets a new baseline. */
  baseline?: { commit?: string; files?: [string, FileVersion][] };
}

/**
 * The current version of each file that was found or is already known. Returns `undefined` if they are too large in
 * total to read around every command.
 */
async function capture(request: Request, found: Scan | undefined): Promise<Map<string, FileVersion> | undefined> {
  if (!found) return undefined;
  const { root, state, contents } = request;
  const files = [...new Set([...found.files.keys(), ...state.files.keys()])]
    .filter((path) => path !== ANY_FILE && !request.isExcluded(path))
    .map((path) => ({ path, stats: statWithin(root, path) }));
  const sizes = files.map(({ stats }) => Number(stats?.size ?? 0)).filter((size) => size <= MAX_KEPT_BYTES);
  if (sizes.reduce((sum, size) => sum + size, 0) > MAX_TOTAL_BYTES) return undefined;
  const versions = new Map<string, FileVersion>();
  for (const { path, stats } of files)
    versions.set(path, stats ? await contents.capture(join(root, path), stats) : null);
  return versions;
}

function changesOf({ state }: Request, found: Scan, versions: Iterable<[string, FileVersion]>): FileChange[] {
  return [...versions].flatMap(([path, after]) => {
    const file = found.files.get(path);
    const known = state.files.get(path);
    const before = known === undefined ? (file?.committed ?? null) : known;
    // A file that git no longer lists is as it was committed, unless it is gone or ignored.
    const isTracked = file ? file.isTracked : state.tracked.has(path) || (after !== null && !state.edited.has(path));
    return before === after ? [] : [{ path, before, after, isTracked: isTracked || undefined }];
  });
}

/** Compares a workspace with its last version. If that is impossible, every file is assumed to have changed. */
export async function takeVersion(request: Request): Promise<Version> {
  const { root, state, onlyKnownFiles, hasCommands } = request;
  if (state.baseline || onlyKnownFiles) {
    const found = onlyKnownFiles ? { files: new Map() } : await scan(root, state.baseline?.commit);
    const versions = await capture(request, found);
    if (found && versions) return { changes: changesOf(request, found, versions) };
  }
  const unknown = { path: ANY_FILE, before: state.files.get(ANY_FILE) ?? null, after: randomUUID() };
  const changes: FileChange[] = state.baseline || hasCommands ? [{ ...unknown, isTracked: true }] : [];
  const found = await scan(root);
  const versions = await capture(request, found);
  if (!found || !versions) return { changes, baseline: state.baseline && {} };
  const known = [...versions].filter(([path]) => state.files.has(path));
  const files = [...versions].filter(([path]) => !state.files.has(path));
  return { changes: [...changes, ...changesOf(request, found, known)], baseline: { commit: found.commit, files } };
}
