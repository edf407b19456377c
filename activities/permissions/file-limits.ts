import { homedir } from "node:os";
import { basename, join, normalize, relative, resolve, sep } from "node:path";
import { FileRules } from "../../project/file-rules.js";
import { CONFIG_FILE, isInside, stepflowHome } from "../../project/paths.js";
import { RECORD_FOLDERS } from "../../project/records/run-folder.js";
import { storeFolder } from "../../project/reuse/store.js";
import { secretPaths } from "../../project/secrets.js";
import { realPath } from "../../project/system/real-path.js";
import { worktreesHome } from "../../project/worktrees/location.js";
import type { Permissions } from "../../protocol/setup/permissions.js";
import { rulesFor } from "../../protocol/setup/rules.js";
import type { Confinement } from "../../protocol/work/calls.js";
import { matcherOf } from "../path-matcher.js";

export interface FileScope extends Pick<Confinement, "readOnly" | "writable"> {
  workspace: string;
  projectRoot: string;
  /** The run's working directory, relative to the project's root. */
  directory?: string;
  /** The run's own records, which agents may read because the commands' logs are there. */
  runFolder: string;
  /** The folder of the run's worktrees. For a task in the checkout, they count as part of the workspace. */
  worktrees?: string;
  /** The keys of the worktrees that the task may change. */
  worktreeKeys?: string[];
  /** The folders of skills and plugins, which agents may read. */
  readable?: string[];
  /** The task's role only reads. */
  onlyReads?: boolean;
}

export type Access = "read" | "write";

/**
 * Says where a task may read and write. The guard asks it about the paths that it can see, and the sandbox enforces it on
 * the rest. Every path that it takes or gives has its symbolic links resolved.
 */
export class FileLimits {
  readonly workspace: string;
  readonly projectRoot: string;
  readonly runFolder: string;
  readonly worktrees: string | undefined;
  /** The root of the task's own checkout or worktree, and then those of the other worktrees that it may change. */
  readonly roots: [string, ...string[]];
  readonly readable: string[];
  readonly readOnly: string[];
  /** If set, the task may change nothing else in its roots. Its commands may still write files that git ignores. */
  readonly writable: string[] | undefined;
  readonly secrets: string[];
  readonly rules: Record<"allow" | "ask" | "deny", Record<Access, FileRules>>;
  /** `writable` is empty because of the task's role, and not because the script says so. */
  readonly onlyReads: boolean;

  constructor(permissions: Permissions, scope: FileScope) {
    const real = (path: string): string => realPath(sep, path);
    const inWorkspace = (path: string): string => realPath(this.workspace, path.replace(/\/\*\*(\/\*)?$/, ""));
    this.workspace = real(scope.workspace);
    this.projectRoot = real(scope.projectRoot);
    this.runFolder = real(scope.runFolder);
    this.worktrees = scope.worktrees && real(scope.worktrees);
    const own = this.rootOf(this.workspace);
    const named = (scope.worktreeKeys ?? []).map((key) => join(this.worktrees ?? "", key));
    this.roots = [own, ...named.filter((root) => root !== own)];
    this.readable = scope.readable ?? [];
    this.readOnly = scope.readOnly?.map(inWorkspace) ?? [];
    this.onlyReads = scope.onlyReads === true && !scope.writable;
    this.writable = this.onlyReads ? [] : scope.writable?.map(inWorkspace);
    this.secrets = secretPaths(permissions.sandbox, this.projectRoot);
    const rulesIn = (list: "allow" | "ask" | "deny"): Record<Access, FileRules> => {
      const of = (tool: "read_file" | "write_file"): FileRules =>
        new FileRules(
          rulesFor(tool, permissions[list]),
          scope.directory ?? "",
          list === "allow" ? "grants" : "restricts",
        );
      return { read: of("read_file"), write: of("write_file") };
    };
    this.rules = { allow: rulesIn("allow"), ask: rulesIn("ask"), deny: rulesIn("deny") };
  }

  get isInWorktree(): boolean {
    return this.roots[0] !== this.projectRoot;
  }

  /** stepflow's config and records. */
  get protectedPaths(): string[] {
    const inProject = [CONFIG_FILE, ...Object.values(RECORD_FOLDERS)].map((name) => join(this.projectRoot, name));
    const paths = [stepflowHome(), storeFolder(), worktreesHome(), join(homedir(), CONFIG_FILE), ...inProject];
    return paths.map((path) => realPath(sep, path));
  }

  /** The run's worktree that holds the path. Names that begin with a dot are stepflow's own files beside them. */
  worktreeAt(real: string): string | undefined {
    const { worktrees } = this;
    const [key = ""] = worktrees && isInside(worktrees, real) ? relative(worktrees, real).split(sep) : [];
    return worktrees && /^[^.]/.test(key) ? join(worktrees, key) : undefined;
  }

  /** The workspace or worktree that contains the path, if the task may work there without approval. */
  workspaceAt(real: string): string | undefined {
    if (isInside(this.workspace, real)) return this.workspace;
    return this.isInWorktree ? undefined : this.worktreeAt(real);
  }

  /** Whether the path is in the checkout or in one of the run's worktrees. */
  isInProject(real: string): boolean {
    return isInside(this.rootOf(real), real);
  }

  /** Whether any agent may read the path: it is in its workspace, the run's records, a skill or a plugin. */
  isOpenToRead(real: string): boolean {
    return (
      this.workspaceAt(real) !== undefined ||
      [this.runFolder, ...this.readable].some((folder) => isInside(folder, real))
    );
  }

  /**
   * A path in the project or in a worktree is named from the workspace, so that a refusal is the same in every clone.
   * Any other is named as it was `given`, unless a link makes that misleading.
   */
  nameOf(real: string, given = real): string {
    if (isInside(this.roots[0], real)) return relative(this.workspace, real) || ".";
    return resolve(this.workspace, given) === real ? normalize(given) : real;
  }

  ruleFor(list: keyof FileLimits["rules"], access: Access, path: string): string | undefined {
    const rules = this.rules[list][access];
    return rules.isEmpty ? undefined : rules.ruleFor(path, this.rootOf(path));
  }

  /** Why the task may not read the path, whoever approves. */
  readDenial(real: string): string | undefined {
    const rule = this.ruleFor("deny", "read", real);
    if (rule !== undefined) return `the rule "${rule}" denies it`;
    const isSecret =
      this.secrets.some((secret) => isInside(secret, real)) && !this.isInProject(real) && !this.isOpenToRead(real);
    return isSecret ? "it holds secrets, which --sandbox strict hides" : undefined;
  }

  /** Why no task of the run may change the path. The comparison with stepflow's own files ignores case, as some disks do. */
  runDenial(real: string): string | undefined {
    const isOwn = (path: string): boolean => isInside(path.toLowerCase(), real.toLowerCase());
    if (!this.worktreeAt(real) && this.protectedPaths.some(isOwn))
      return `${this.nameOf(real)} is part of stepflow's own config or records`;
    const rule = this.ruleFor("deny", "write", real);
    return rule === undefined ? this.readDenial(real) : `the rule "${rule}" denies it`;
  }

  /**
   * Why this task may not change the path. If a path is under both lists, the more specific entry wins:
   * `readOnly: ["src"], writable: ["src/gen"]` allows only src/gen. `readOnly` wins a tie.
   */
  taskDenial(real: string, { isIgnored = false } = {}): string | undefined {
    const { readOnly, writable } = this;
    const longestMatch = (paths: string[] = []): number =>
      Math.max(0, ...paths.map((path) => (this.covers(path, real) ? path.length : 0)));
    const [readOnlyMatch, writableMatch] = [longestMatch(readOnly), longestMatch(writable)];
    if (readOnlyMatch > 0 && readOnlyMatch >= writableMatch) return `${this.nameOf(real)} is read-only for this agent`;
    // An ignored .env is no cache, and git could not bring it back.
    const isCache = isIgnored && !/^\.env(\.|$)/.test(basename(real));
    return writable && writableMatch === 0 && !isCache ? this.writableText : undefined;
  }

  get writableText(): string {
    if (this.onlyReads) return "this agent's role only reads";
    const names = (this.writable ?? []).map((path) => this.nameOf(path));
    return `this agent may write ${names.length > 0 ? `only in ${names.join(", ")}` : "nothing"}`;
  }

  /** An entry of `readOnly` or `writable` is a path, or else a glob. A glob without a slash fits at any depth. */
  private covers(entry: string, real: string): boolean {
    if (isInside(entry, real)) return true;
    const glob = relative(this.workspace, entry);
    return /[*{]/.test(glob) && matcherOf([glob.includes("/") ? glob : `**/${glob}`])(relative(this.workspace, real));
  }

  private rootOf(real: string): string {
    return this.worktreeAt(real) ?? this.projectRoot;
  }
}
