import { homedir, tmpdir } from "node:os";
import { join, normalize, relative, resolve, sep } from "node:path";
import { isInside, stepflowHome } from "../../project/paths.js";
import { RECORD_FOLDERS } from "../../project/records/run-folder.js";
import { storeFolder } from "../../project/reuse/store.js";
import { worktreesHome } from "../../project/worktrees/location.js";
import { fitsMcpPattern } from "../../protocol/setup/mcp-names.js";
import type { Permissions } from "../../protocol/setup/permissions.js";
import type { Role } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import type { Confinement } from "../../protocol/work/calls.js";
import { matchingRules } from "./address-rules.js";
import { bypassesOwnStash, dangerOf, pathsWrittenBy } from "./danger.js";
import { denyingPattern, isAllowedBy } from "./patterns.js";
import { realPath } from "./real-path.js";
import { type CommandLine, type Invocation, readCommandLine } from "./shell.js";

/**
 * An action that is not permitted. `needsApproval` is true if a person could allow it, and false if the rules deny it
 * outright.
 */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly needsApproval: boolean;

  constructor(reason: string, needsApproval: boolean) {
    super(reason);
    this.needsApproval = needsApproval;
  }

  /** The reason and its remedy, worded for the user. */
  get explanation(): string {
    const remedy = this.needsApproval ? " It needs approval, which --permissions or an allow rule can give." : "";
    return `${headline(this.message, 300)}.${remedy}`;
  }
}

interface GuardScope extends Pick<Confinement, "readOnly" | "writable"> {
  workspace: string;
  projectRoot: string;
  /** The run's own records, which agents may read because the commands' logs are there. */
  runFolder: string;
  /** The folder of the run's worktrees. For a task in the checkout, they count as part of the workspace. */
  worktrees?: string;
}

type RoleLimits = Pick<Role, "onlyCommands" | "deniedCommands">;

const CONFIG_FILE = join(".stepcode", "config.toml");

function isHarmlessWrite({ program, args }: Invocation): boolean {
  return program === ">" && /^\/dev\/(null|stdout|stderr|fd\/\d+)$/.test(args[0]?.value ?? "");
}

function refuseIfDenied(rule: string | undefined): void {
  if (rule !== undefined) throw new Refusal(`the rule "${rule}" denies it`, false);
}

/**
 * Checks paths, commands, other programs' tools and web addresses against the run's permissions. Each check throws a
 * {@link Refusal} unless the action is allowed.
 */
export class Guard {
  readonly workspace: string;
  private readonly permissions: Permissions;
  private readonly scope: GuardScope;
  private readonly worktrees: string | undefined;
  private isApproved = false;

  constructor(permissions: Permissions, scope: GuardScope) {
    this.permissions = permissions;
    this.scope = scope;
    this.workspace = realPath(sep, scope.workspace);
    this.worktrees = scope.worktrees && realPath(sep, scope.worktrees);
  }

  /** The same guard for an action that a person has approved. What the rules deny outright, it still denies. */
  approved(): Guard {
    const guard = new Guard({ ...this.permissions, preset: "full-access" }, this.scope);
    guard.isApproved = true;
    return guard;
  }

  /** Requires a person's approval, whatever the preset. */
  confirm(reason: string): void {
    if (!this.isApproved) throw new Refusal(reason, true);
  }

  /** Returns the path with symbolic links resolved, which the caller must use in place of `path`. */
  checkRead(path: string): string {
    const real = realPath(this.workspace, path);
    if (!this.workspaceAt(real) && !isInside(realPath(sep, this.scope.runFolder), real))
      this.requireApproval(`${this.nameOf(real, path)} is outside the workspace`);
    return real;
  }

  checkWrite(path: string): string {
    const real = realPath(this.workspace, path);
    this.refuseProtected(real);
    this.checkPathLists(real);
    const workspace = this.workspaceAt(real);
    if (!workspace) this.requireApproval(`${this.nameOf(real, path)} is outside the workspace`);
    // Hooks and settings there are commands that git would run later, unchecked.
    if (real.slice(workspace?.length).toLowerCase().split(sep).includes(".git"))
      this.requireApproval(`${this.nameOf(real)} is one of git's own files`);
    if (this.permissions.preset !== "approve-for-me") this.requireApproval(`it changes ${this.nameOf(real)}`);
    return real;
  }

  /** `cwd` must have its symbolic links resolved. */
  checkCommand(command: string, cwd: string, role: RoleLimits = {}): void {
    const { preset, allow, deny } = this.permissions;
    if (preset === "read-only") this.requireApproval("it runs a command");
    const line = readCommandLine(command);
    const invocations = line.invocations.filter((invocation) => !isHarmlessWrite(invocation));
    this.enforceLists({ ...line, invocations }, [...deny, ...(role.deniedCommands ?? [])], role.onlyCommands);
    const strayWrite = this.findStrayWrite(invocations, cwd);
    if (this.worktreeAt(cwd) && invocations.some(bypassesOwnStash))
      throw new Refusal(
        "it would use the stash that all worktrees share. Plain `git stash` uses this one's own",
        false,
      );

    if (line.unclear) this.requireApproval(line.unclear);
    if (!this.workspaceAt(cwd)) this.requireApproval(`${this.nameOf(cwd)} is outside the workspace`);
    for (const invocation of invocations) {
      if (isAllowedBy(allow, invocation)) continue;
      const danger = dangerOf(invocation, invocations);
      if (danger) this.requireApproval(`\`${invocation.text}\` ${danger}`);
      if (invocation === strayWrite) this.requireApproval(`\`${invocation.text}\` writes outside the workspace`);
      if (preset === "ask" && !invocation.isWrapped) this.requireApproval(`it runs \`${invocation.text}\``);
    }
  }

  /** Checks a call of an MCP server's or a coding CLI's tool. `risk` says why the call may be dangerous, if it may. */
  checkTool(name: string, risk?: string): void {
    const { allow, deny } = this.permissions;
    const fits = (pattern: string): boolean => fitsMcpPattern(pattern, name);
    refuseIfDenied(deny.find(fits));
    this.checkExternalAction(`it calls ${name}`, allow.some(fits), risk);
  }

  /** Call this before the host name is resolved. */
  checkFetch(url: URL): void {
    const { allow, deny } = this.permissions;
    refuseIfDenied(matchingRules(deny, url)[0]?.text);
    this.checkExternalAction(`it fetches from ${url.host}`, matchingRules(allow, url).length > 0);
  }

  /** A loopback or private address needs an allow rule that names it or its host, whatever the preset. */
  checkAddress(url: URL, address: string, isPublic: boolean): void {
    const { allow, deny } = this.permissions;
    refuseIfDenied(matchingRules(deny, url, address)[0]?.text);
    if (isPublic || matchingRules(allow, url, address).some(({ isAnyHost }) => !isAnyHost)) return;
    const rule = `"web_fetch ${url.host}" under [permissions] allow`;
    throw new Refusal(`${url.host} is a loopback or private address (${address}), which needs ${rule}`, false);
  }

  /**
   * A path in the project or in a worktree is named from the workspace, so that a refusal is the same in every clone.
   * Any other is named as it was `given`, unless a link makes that misleading.
   */
  private nameOf(real: string, given = real): string {
    const root = this.worktreeAt(this.workspace) ?? realPath(sep, this.scope.projectRoot);
    if (isInside(root, real)) return relative(this.workspace, real) || ".";
    return resolve(this.workspace, given) === real ? normalize(given) : real;
  }

  /** The run's worktree that holds the path. Names that begin with a dot are stepflow's own files beside them. */
  private worktreeAt(real: string): string | undefined {
    const { worktrees } = this;
    const [key = ""] = worktrees && isInside(worktrees, real) ? relative(worktrees, real).split(sep) : [];
    return worktrees && /^[^.]/.test(key) ? join(worktrees, key) : undefined;
  }

  /** The workspace or worktree that contains the path, if the task may work there without approval. */
  private workspaceAt(real: string): string | undefined {
    if (isInside(this.workspace, real)) return this.workspace;
    return this.worktreeAt(this.workspace) ? undefined : this.worktreeAt(real);
  }

  private checkExternalAction(action: string, isAllowed: boolean, risk?: string): void {
    const { preset } = this.permissions;
    if (preset === "read-only" || (preset === "ask" && !isAllowed)) this.requireApproval(action);
    if (risk !== undefined && !isAllowed) this.requireApproval(risk);
  }

  private enforceLists({ invocations, unclear }: CommandLine, denied: string[], only: string[] | undefined): void {
    for (const invocation of invocations) refuseIfDenied(denyingPattern(denied, invocation));
    if (
      only &&
      (unclear || !invocations.every((invocation) => invocation.isWrapped || isAllowedBy(only, invocation)))
    ) {
      throw new Refusal(`this role may run only ${only.map((pattern) => `"${pattern}"`).join(", ")}`, false);
    }
  }

  /** The first invocation that visibly writes outside the workspace and the temporary folder. */
  private findStrayWrite(invocations: Invocation[], cwd: string): Invocation | undefined {
    const temporary = [realPath(sep, tmpdir()), realPath(sep, "/tmp")];
    let folder = cwd;
    let stray: Invocation | undefined;
    for (const invocation of invocations) {
      if (invocation.program === "cd") folder = realPath(folder, invocation.args.at(-1)?.value ?? "~");
      for (const path of pathsWrittenBy(invocation)) {
        const real = realPath(folder, path);
        this.refuseProtected(real);
        if (this.workspaceAt(real)) this.checkPathLists(real);
        else if (!temporary.some((allowed) => isInside(allowed, real))) stray ??= invocation;
      }
    }
    return stray;
  }

  /** Refuses writes to stepflow's config and records. The comparison ignores case, as some file systems do. */
  private refuseProtected(real: string): void {
    if (this.worktreeAt(real)) return;
    const { projectRoot } = this.scope;
    const own = [
      stepflowHome(),
      storeFolder(),
      worktreesHome(),
      join(homedir(), CONFIG_FILE),
      join(projectRoot, CONFIG_FILE),
      ...Object.values(RECORD_FOLDERS).map((folder) => join(projectRoot, folder)),
    ];
    if (own.some((path) => isInside(realPath(sep, path).toLowerCase(), real.toLowerCase()))) {
      throw new Refusal(`${this.nameOf(real)} is part of stepflow's own config or records`, false);
    }
  }

  /**
   * If a path is under both lists, the more specific entry wins: `readOnly: ["src"], writable: ["src/gen"]` allows only
   * src/gen. `readOnly` wins a tie.
   */
  private checkPathLists(real: string): void {
    const { readOnly, writable } = this.scope;
    const longestMatch = (paths: string[] = []): number =>
      Math.max(
        0,
        ...paths.map((path) => realPath(this.workspace, path)).map((path) => (isInside(path, real) ? path.length : 0)),
      );
    const [readOnlyMatch, writableMatch] = [longestMatch(readOnly), longestMatch(writable)];
    if (readOnlyMatch > 0 && readOnlyMatch >= writableMatch)
      throw new Refusal(`${this.nameOf(real)} is read-only for this agent`, false);
    if (writable && writableMatch === 0)
      throw new Refusal(
        `this agent may write ${writable.length > 0 ? `only in ${writable.map((path) => this.nameOf(realPath(this.workspace, path))).join(", ")}` : "nothing"}`,
        false,
      );
  }

  private requireApproval(reason: string): void {
    const { preset } = this.permissions;
    if (preset === "read-only") throw new Refusal(`${reason}, and this run is read-only`, false);
    if (preset !== "full-access") throw new Refusal(reason, true);
  }
}
