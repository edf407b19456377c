// Turns a list of what each path should be into bubblewrap's options.
import { existsSync } from "node:fs";
import { dirname, sep } from "node:path";
import { isInside } from "../../project/paths.js";

/** Bubblewrap takes 9,000 arguments, and its time grows with the square of the mounts. */
const MAX_MOUNTS = 2000;

export type Mount = { path: string } & (
  | { kind: "open" }
  /** Read-only, if it would otherwise be writable. `isFinal` overrides the mounts below it. */
  | { kind: "closed"; isFinal?: boolean }
  /** Read-only, even inside a folder that is hidden. */
  | { kind: "visible" }
  /** Writes go to `layer`, or with none, are dropped when the command ends. */
  | { kind: "overlay"; layer?: { upper: string; work: string } }
  /** `source` takes its place. */
  | { kind: "replaced"; source: string; isWritable?: boolean; isFinal?: boolean }
  /** An empty, read-only folder, but for the mounts below it. */
  | { kind: "emptied" }
);

function isWritable(mount: Mount): boolean {
  return mount.kind === "open" || mount.kind === "overlay" || (mount.kind === "replaced" && mount.isWritable === true);
}

function isFinal(mount: Mount): boolean {
  return "isFinal" in mount && mount.isFinal === true;
}

/** The mounts that have an effect, outermost first. Of those for one path, the later wins. */
function effective(base: Mount, given: Mount[]): Mount[] {
  const kept = [base];
  for (const mount of given.filter(({ path }) => existsSync(path)).toSorted((a, b) => a.path.length - b.path.length)) {
    const above = kept.filter(({ path }) => isInside(path, mount.path));
    const parent = above.at(-1) ?? base;
    const isOverridden = above.some(
      (other) => isFinal(other) && (other.kind === "replaced" || mount.kind !== "replaced"),
    );
    // Closing what is hidden would show it.
    const isIdle = mount.kind === "closed" && !isWritable(parent) && !(mount.isFinal && parent.kind === "closed");
    if (!isOverridden && !isIdle) kept.push(mount);
  }
  if (kept.length > MAX_MOUNTS)
    throw new Error(
      `The deny rules cover more than ${MAX_MOUNTS} separate files, which is the sandbox's limit. Deny their folders.`,
    );
  return kept.slice(1);
}

function optionsOf(mount: Mount): string[] {
  const { path } = mount;
  switch (mount.kind) {
    case "open":
      return ["--bind-try", path, path];
    case "closed":
    case "visible":
      return ["--ro-bind-try", path, path];
    case "overlay":
      return [
        "--overlay-src",
        path,
        ...(mount.layer ? ["--overlay", mount.layer.upper, mount.layer.work] : ["--tmp-overlay"]),
        path,
      ];
    case "replaced":
      return [mount.isWritable ? "--bind" : "--ro-bind", mount.source, path];
    case "emptied":
      return ["--tmpfs", path];
  }
}

/**
 * The folders above the closed paths, deepest first. A command could rename one of them, and make a new file where the
 * closed one was. A mount point cannot be renamed, even once a later mount covers it. So each is mounted on itself and
 * then covered by its parent, which leaves no boundary that `rename` or `link` would refuse to cross.
 */
function foldersAbove(mounts: Mount[]): string[] {
  const folders = new Set<string>();
  for (const { path } of mounts.filter((mount) => mount.kind !== "open"))
    for (let folder = dirname(path); folder !== sep; folder = dirname(folder)) folders.add(folder);
  return [...folders].sort((a, b) => b.length - a.length);
}

/** `system` holds the options for /dev and /proc. */
export function mountOptions(base: "open" | "closed", system: string[], given: Mount[]): string[] {
  const mounts = effective({ path: sep, kind: base }, given);
  return [
    ...[sep, ...foldersAbove(mounts)].flatMap((path) => optionsOf({ path, kind: base })),
    ...system,
    ...mounts.flatMap(optionsOf),
    ...mounts.flatMap(({ kind, path }) => (kind === "emptied" ? ["--remount-ro", path] : [])),
  ];
}
