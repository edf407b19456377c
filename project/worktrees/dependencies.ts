// Each worktree gets the checkout's node_modules as hard links to one copy that the run makes. Symbolic links would not
// do: Node follows them, so a package would load the checkout's workspace packages. Nor would hard links to the
// checkout's own files, which install scripts change in place.
import { constants, existsSync, lstatSync, realpathSync } from "node:fs";
import { copyFile, link, mkdir, readdir, readFile, readlink, rename, rm, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { digest } from "../../protocol/digest.js";
import { isDiskFull, messageOf } from "../../protocol/errors.js";
import { escapeRegExp } from "../../protocol/text.js";
import { isInside } from "../paths.js";
import { unlessMissing } from "../system/files.js";
import type { Git } from "../workspace/git.js";

/** Folders in node_modules where build and test tools cache the project's own code. */
export const CACHES = /^\.(cache|vite|vite-temp|vitest|tmp)$/;

/**
 * Files in `.bin`, and package managers' state files. These are copied, not linked, since they may contain the
 * project's path and are changed in place.
 */
const PER_WORKTREE = /^\.[^/]+$|(^|\/)\.bin\/[^/]+$/;

/** Commands that install or link node_modules themselves, and so need it to be absent. */
const INSTALL_COMMAND =
  /\bnpm (ci|clean-install)\b|\b(ln|cp|mv|mkdir|rsync)\s[^;&|\n]*node_modules\/?["']?\s*([;&|\n)]|$|\.\/?(\s|$))/;

export function installsDependencies(command: string): boolean {
  return INSTALL_COMMAND.test(command);
}

interface Copier {
  /** `name` is the path below node_modules. */
  file(from: string, to: string, name: string): Promise<void>;
  linkTarget(link: string): Promise<string>;
}

async function copyFolder(from: string, to: string, copier: Copier): Promise<void> {
  const folders = [""];
  for (let folder = folders.pop(); folder !== undefined; folder = folders.pop()) {
    await mkdir(join(to, folder), { recursive: true });
    const copies: Promise<void>[] = [];
    for (const entry of await readdir(join(from, folder), { withFileTypes: true })) {
      const name = join(folder, entry.name);
      const [source, target] = [join(from, name), join(to, name)];
      if (CACHES.test(name)) continue;
      if (entry.isDirectory()) folders.push(name);
      else if (entry.isFile()) copies.push(copier.file(source, target, name));
      else if (entry.isSymbolicLink()) copies.push(copier.linkTarget(source).then((text) => symlink(text, target)));
    }
    await Promise.all(copies);
  }
}

/** Creates `path` atomically: `fill` populates `draft`, which is then renamed. */
async function createAtomically(path: string, draft: string, fill: () => Promise<void>): Promise<void> {
  await rm(draft, { recursive: true, force: true });
  await fill();
  await mkdir(dirname(path), { recursive: true });
  await rename(draft, path);
}

function pathExists(path: string): boolean {
  return unlessMissing(() => lstatSync(path)) !== undefined;
}

/** Provides the checkout's node_modules to the worktrees of one run. */
export class Dependencies {
  private readonly root: string;
  private readonly store: string;
  private readonly warn: (text: string) => void;

  constructor(root: string, worktreesFolder: string, warn: (text: string) => void) {
    this.root = realpathSync(root);
    this.store = join(worktreesFolder, ".dependencies");
    this.warn = warn;
  }

  /** Gives the worktree each node_modules folder that it lacks. Returns all of its untracked node_modules folders. */
  async provide(git: Git, worktree: string): Promise<string[]> {
    const tracked = await git.list("ls-files", "-z", "--", "*package.json", "*node_modules/*");
    const packages = tracked.filter((path) => basename(path) === "package.json" && !path.includes("node_modules/"));
    const places = [...new Set([".", ...packages.map(dirname)])]
      .map((folder) => join(folder, "node_modules"))
      .filter((place) => !tracked.some((path) => path.startsWith(`${place}/`)));
    const installed = places.filter((place) => pathExists(join(worktree, place)));
    for (const place of places) {
      // If the worktree has its own install, that install also covers the packages in subfolders.
      if (!existsSync(join(this.root, place)) || installed.some((other) => isInside(dirname(other), place))) continue;
      await this.copy(place, worktree).catch((error: unknown) => {
        if (isDiskFull(error)) throw error;
        this.warn(`A worktree lacks ${place}: ${messageOf(error)}. Give worktree() a setup that installs it.`);
      });
    }
    this.check(worktree, packages.length > 1);
    return places.filter((place) => pathExists(join(worktree, place)));
  }

  /** Deletes the run's shared copy. The worktrees keep their hard links. */
  release(): Promise<void> {
    return rm(this.store, { recursive: true, force: true });
  }

  private check(worktree: string, hasSeveralPackages: boolean): void {
    const hasLoader = (folder: string): boolean =>
      [".pnp.cjs", ".pnp.js"].some((name) => existsSync(join(folder, name)));
    if (hasLoader(this.root) && !hasLoader(worktree)) {
      this.warn(
        `This project uses Yarn Plug'n'Play, so it has no node_modules to give to a worktree. Pass { setup: "yarn install" } to worktree().`,
      );
    }
    const real = unlessMissing(() => realpathSync(join(worktree, "node_modules")));
    if (hasSeveralPackages && real === join(this.root, "node_modules")) {
      this.warn(
        "A worktree's node_modules is a link to the checkout's, so its tests load the checkout's workspace packages and not its own. Leave the link out, and stepflow provides node_modules.",
      );
    }
  }

  private async copy(place: string, worktree: string): Promise<void> {
    const { root } = this;
    const source = realpathSync(join(root, place));
    const shared = join(this.store, digest(place));
    const draft = join(this.store, "draft");
    if (!existsSync(shared)) {
      await createAtomically(shared, draft, async () => {
        await copyFolder(source, draft, {
          file: (from, to) => copyFile(from, to, constants.COPYFILE_FICLONE),
          linkTarget: (from) => this.portableTarget(from, source, join(root, place)),
        });
        // Keeps node_modules out of an agent's `git add`, in case the project does not ignore it.
        await writeFile(join(draft, ".gitignore"), "*\n");
      });
    }
    const file = async (from: string, to: string, name: string): Promise<void> => {
      if (!PER_WORKTREE.test(name)) return link(from, to).catch(() => copyFile(from, to));
      await copyFile(from, to);
      const content = await readFile(to);
      if (content.includes(root) && !content.includes(0))
        await writeFile(
          to,
          content.toString().replace(pathsUnder(root), () => worktree),
        );
    };
    await createAtomically(join(worktree, place), draft, () =>
      copyFolder(shared, draft, { file, linkTarget: (from) => readlink(from) }),
    );
  }

  /** A link into the project becomes relative, so that in a worktree it leads into that worktree. `source` is the real path of `place`. */
  private async portableTarget(linkPath: string, source: string, place: string): Promise<string> {
    const inProject = (path: string): string => (isInside(source, path) ? join(place, relative(source, path)) : path);
    const named = inProject(resolve(dirname(linkPath), await readlink(linkPath)));
    // `npm link` leads out of the project and back in.
    const target = isInside(this.root, named) || !existsSync(named) ? named : realpathSync(named);
    return isInside(this.root, target) ? relative(dirname(inProject(linkPath)), target) || "." : named;
  }
}

/** Matches `root` as a complete path, or as the start of a longer path. */
export function pathsUnder(root: string): RegExp {
  return new RegExp(`${escapeRegExp(root)}(?![\\w.-])`, "g");
}
