// `Read(path)` and `Edit(path)` rules, whose patterns are those of .gitignore.
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join, relative, sep } from "node:path";
import picomatch from "picomatch";
import type { Rule } from "../protocol/setup/rules.js";
import { isInside } from "./paths.js";
import { realPath } from "./system/real-path.js";

/** Too large to search before each command. */
const UNSEARCHED = /\/(\.git|node_modules|\.stepcode\/workflows)$/;

/** The paths that one rule covers below one folder. */
interface Area {
  rule: string;
  folder: string;
  /** Relative to `folder`. Empty if the area is `folder` itself. */
  glob: string;
  covers(path: string): boolean;
}

function areaOf(rule: string, from: string, pattern: string): Area {
  // In .gitignore, round brackets are plain characters, as in Next.js's `app/(shop)`.
  const whole = pattern.replace(/(?<!\\)[()]/g, "\\$&");
  const names = whole.split("/");
  const wild = names.findIndex((name) => /(?<!\\)[*?[{]/.test(name));
  const literal = names.slice(0, wild === -1 ? undefined : wild).join("/");
  const folder = realPath(from, literal.replace(/\\(.)/g, "$1") || ".");
  const glob = wild === -1 ? "" : names.slice(wild).join("/");
  const fits = glob ? picomatch([glob, `${glob}/**`], { dot: true, nonegate: true }) : () => true;
  return { rule, folder, glob, covers: (path) => isInside(folder, path) && fits(relative(folder, path)) };
}

/** A rule that restricts is read broadly: `secrets/**` covers a folder of that name at any depth. */
function areasOf({ text, pattern = "" }: Rule, root: string, directory: string, restricts: boolean): Area[] {
  const [, anchor = "", rest = ""] = /^(\/\/|~\/|~$|\/|\.\/|)(.*)$/s.exec(pattern) ?? [];
  const stem = rest.replace(/(^|\/)\*\*$|\/$/, "");
  if (anchor === "//") return [areaOf(text, sep, stem)];
  if (anchor.startsWith("~")) return [areaOf(text, realPath(sep, homedir()), stem)];
  // In Claude Code one leading slash means the project's root, but people also write it for an absolute path.
  const isAbsolute =
    restricts && anchor === "/" && stem.includes("/") && existsSync(`/${stem.split("/", 2).join("/")}`);
  if (anchor === "/") return [root, ...(isAbsolute ? [sep] : [])].map((from) => areaOf(text, from, stem));
  const isAtAnyDepth = /^[^/]+$/.test(stem) && stem !== ".." && (restricts || (anchor === "" && stem === rest));
  const folders = new Set([join(root, directory), ...(restricts ? [root] : [])]);
  return [...folders].map((from) => areaOf(text, from, isAtAnyDepth ? `**/${stem}` : stem));
}

/** The topmost paths at or under `folder` that one of the areas covers. */
async function search(folder: string, areas: Area[], depth: number): Promise<string[]> {
  const entries = depth > 0 ? await readdir(folder, { withFileTypes: true }).catch(() => []) : [];
  const found = entries.map(async (entry) => {
    const path = join(folder, entry.name);
    if (UNSEARCHED.test(path)) return [];
    if (areas.some((area) => area.covers(path))) return [path];
    return entry.isDirectory() ? search(path, areas, depth - 1) : [];
  });
  return (await Promise.all(found)).flat();
}

/** Some rules for files. A relative one holds in the checkout and in each worktree alike, so each method takes a root. */
export class FileRules {
  readonly isEmpty: boolean;
  private readonly areasIn: (root: string) => Area[];

  /** `directory` is the run's working directory, relative to the root. */
  constructor(rules: Rule[], directory: string, effect: "restricts" | "grants") {
    const withPaths = rules.filter(({ pattern }) => pattern !== undefined);
    const known = new Map<string, Area[]>();
    this.isEmpty = withPaths.length === 0;
    this.areasIn = (root) => {
      const areas =
        known.get(root) ?? withPaths.flatMap((rule) => areasOf(rule, root, directory, effect === "restricts"));
      known.set(root, areas);
      return areas;
    };
  }

  /** The first rule that covers the path. */
  ruleFor(path: string, root: string): string | undefined {
    return this.areasIn(root).find((area) => area.covers(path))?.rule;
  }

  /** The files and folders that the rules cover now. A pattern that starts above `root` is searched for only in it. */
  async existingPaths(root: string): Promise<string[]> {
    const areas = this.areasIn(root);
    const startOf = ({ folder, glob }: Area): string => (glob.includes("**") && isInside(folder, root) ? root : folder);
    const depthOf = ({ glob }: Area): number => (glob.includes("**") ? Infinity : glob.split("/").length);
    const wild = areas.filter(({ glob }) => glob !== "");
    const searches = [...new Set(wild.map(startOf))].map((start) => {
      const own = wild.filter((area) => startOf(area) === start);
      return search(start, own, Math.max(...own.map(depthOf)));
    });
    const named = areas.flatMap(({ folder, glob }) =>
      glob === "" && existsSync(folder) && !UNSEARCHED.test(folder) ? folder : [],
    );
    return [...new Set([...named, ...(await Promise.all(searches)).flat()])];
  }
}
