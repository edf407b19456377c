import { ANY_FILE, combine, type FileChange } from "../../protocol/work/changes.js";
import { withTemporaryFolder } from "../system/folders.js";
import { Git } from "../workspace/git.js";
import type { Content } from "./contents.js";
import { loadVersion, type Source } from "./reapply.js";

type Tree = [path: string, content: Content | null][];

/** A commit of only these files, as input for `git fast-import`. */
function commitOf(branch: string, tree: Tree): Buffer[] {
  return [
    Buffer.from(`commit refs/heads/${branch}\ncommitter stepflow <stepflow@localhost> 0 +0000\ndata 0\n`),
    ...tree.flatMap(([path, content]) => {
      if (!content) return [];
      const quoted = path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
      return [Buffer.from(`M ${content.mode} inline "${quoted}"\ndata ${content.bytes.length}\n`), content.bytes];
    }),
    Buffer.from("\n"),
  ];
}

/** Diffs the trees in a temporary repository, so nothing is written to the user's. */
function compare(before: Tree, after: Tree): Promise<Buffer> {
  return withTemporaryFolder(async (folder) => {
    const git = new Git(folder, { GIT_DIR: folder });
    await git.run("init", "--quiet", "--bare", "--template=");
    const commits = Buffer.concat([...commitOf("before", before), ...commitOf("after", after)]);
    await git.bytes(["fast-import", "--quiet"], commits);
    return git.bytes(["diff-tree", "--patch", "--binary", "before", "after"]);
  });
}

/**
 * The changes as a patch for `git apply`. If someone else changed a file between two of the changes, the file appears
 * twice. `omitted` lists the files whose contents were not stored.
 */
export async function patchOf(
  source: Source,
  changes: readonly FileChange[],
): Promise<{ patch: Buffer; omitted: string[] }> {
  const rounds: { before: Tree; after: Tree }[] = [];
  const omitted = new Set<string>();
  for (const [path, steps] of combine(changes.filter((change) => change.path !== ANY_FILE))) {
    for (const [index, step] of steps.entries()) {
      const [before, after] = await Promise.all(
        [step.before, step.after].map((version) => loadVersion(source, path, version)),
      );
      const round = (rounds[index] ??= { before: [], after: [] });
      if (before === undefined || after === undefined) omitted.add(path);
      else {
        round.before.push([path, before]);
        round.after.push([path, after]);
      }
    }
  }
  const patches: Buffer[] = [];
  for (const { before, after } of rounds) patches.push(await compare(before, after));
  return { patch: Buffer.concat(patches), omitted: [...omitted] };
}
