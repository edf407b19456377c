import { relative, resolve, sep } from "node:path";
import { PROJECT_SETTINGS } from "../../project/claude/settings.js";
import { MCP_FILE } from "../../project/claude/setup.js";
import { realPath } from "../../project/system/real-path.js";
import { fitsMcpPattern, isMcpName } from "../../protocol/setup/mcp-names.js";
import type { Permissions } from "../../protocol/setup/permissions.js";
import type { Role, ToolName } from "../../protocol/setup/roles.js";
import { type Rule, rulesFor } from "../../protocol/setup/rules.js";
import { matchingRules } from "./address-rules.js";
import { checkCommandPaths } from "./command-paths.js";
import { bypassesOwnStash, dangerOf } from "./danger.js";
import { type Access, FileLimits, type FileScope } from "./file-limits.js";
import { commandRule, fileRule } from "./grants.js";
import { denyingPattern, isAllowedBy, matches } from "./patterns.js";
import { Refusal } from "./refusal.js";
import { type Invocation, readCommandLine } from "./shell.js";

type RoleLimits = Pick<Role, "onlyCommands" | "deniedCommands">;

interface GuardScope extends FileScope {
  /** Whether a person has granted the rule. It spares the approval that offered it, and lifts no other limit. */
  isGranted?: (rule: string) => boolean;
}

function isHarmlessWrite({ program, args }: Invocation): boolean {
  return program === ">" && /^\/dev\/(null|stdout|stderr|fd\/\d+)$/.test(args[0]?.value ?? "");
}

function refuse(denial: string | undefined): void {
  if (denial !== undefined) throw new Refusal(denial, false);
}

function refuseIfDenied(rule: string | undefined): void {
  refuse(rule && `the rule "${rule}" denies it`);
}

/**
 * Checks paths, commands, other programs' tools and web addresses against the run's permissions. Each check throws a
 * {@link Refusal} unless the action is allowed.
 */
export class Guard {
  readonly limits: FileLimits;
  readonly workspace: string;
  private readonly permissions: Permissions;
  private readonly scope: GuardScope;
  private isApproved = false;

  constructor(permissions: Permissions, scope: GuardScope) {
    this.permissions = permissions;
    this.scope = scope;
    this.limits = new FileLimits(permissions, scope);
    this.workspace = this.limits.workspace;
  }

  /** The same guard for an action that a hook has allowed. `ask` and `deny` rules, and a read-only run, still hold. */
  allowed(): Guard {
    const { preset } = this.permissions;
    return new Guard({ ...this.permissions, preset: preset === "read-only" ? preset : "full-access" }, this.scope);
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
    const { limits } = this;
    const real = this.checkFileRules("read", path);
    const isAllowed = limits.ruleFor("allow", "read", real) ?? this.ruleWhere("allow", "read_file", () => false);
    if (!limits.isOpenToRead(real) && !isAllowed)
      this.requireApproval(`${limits.nameOf(real, path)} is outside the workspace`, fileRule("Read", real, limits));
    return real;
  }

  /** Whether a listing or a search may show the file. */
  mayShow(real: string): boolean {
    return !this.limits.readDenial(real) && (this.isApproved || !this.limits.ruleFor("ask", "read", real));
  }

  checkWrite(path: string): string {
    const { limits } = this;
    const { preset } = this.permissions;
    refuse(limits.taskDenial(realPath(this.workspace, path)));
    const real = this.checkFileRules("write", path);
    const [name, workspace] = [limits.nameOf(real), limits.workspaceAt(real)];
    const isAllowed =
      limits.ruleFor("allow", "write", real) ?? (workspace && this.ruleWhere("allow", "write_file", () => false));
    // Hooks and settings there are commands that git would run later, unchecked.
    const isGitFile = real.slice(workspace?.length).toLowerCase().split(sep).includes(".git");
    const isSettings = [...PROJECT_SETTINGS, MCP_FILE].includes(relative(limits.projectRoot, real));
    const rule = isGitFile || isSettings ? undefined : fileRule("Edit", real, limits);
    if (!workspace && !isAllowed) this.requireApproval(`${limits.nameOf(real, path)} is outside the workspace`, rule);
    if (isGitFile) this.requireApproval(`${name} is one of git's own files`);
    if (isSettings) this.requireApproval(`${name} says what agents may do`);
    if (preset === "read-only" || (preset === "ask" && !isAllowed)) this.requireApproval(`it changes ${name}`, rule);
    return real;
  }

  /** `cwd` must have its symbolic links resolved. */
  checkCommand(command: string, cwd: string, { onlyCommands: only, deniedCommands = [] }: RoleLimits = {}): void {
    const { limits } = this;
    const { preset, allow } = this.permissions;
    if (preset === "read-only") this.requireApproval("it runs a command");
    const line = readCommandLine(command);
    const invocations = line.invocations.filter((invocation) => !isHarmlessWrite(invocation));
    const isRun = (pattern: string): boolean => invocations.some((invocation) => denyingPattern([pattern], invocation));
    refuseIfDenied(this.ruleWhere("deny", "run_command", isRun) ?? deniedCommands.find(isRun));
    if (only && (line.unclear || !invocations.every((one) => one.isWrapped || isAllowedBy(only, one))))
      refuse(`this role may run only ${only.map((pattern) => `"${pattern}"`).join(", ")}`);
    const { concerns, askRule } = checkCommandPaths(limits, { ...line, invocations }, cwd);
    if (limits.worktreeAt(cwd) && invocations.some(bypassesOwnStash))
      refuse("it would use the stash that all worktrees share. Plain `git stash` uses this one's own");

    this.confirmIfAsked(this.ruleWhere("ask", "run_command", isRun) ?? askRule);
    if (line.unclear) this.requireApproval(line.unclear);
    if (!limits.workspaceAt(cwd)) this.requireApproval(`${limits.nameOf(cwd)} is outside the workspace`);
    const allowed = rulesFor("run_command", allow).map(({ pattern = "*" }) => pattern);
    const rule = commandRule(command, cwd, limits);
    for (const invocation of invocations) {
      if (isAllowedBy(allowed, invocation)) continue;
      const danger = dangerOf(invocation, invocations) ?? concerns.get(invocation);
      if (danger) this.requireApproval(`\`${invocation.text}\` ${danger}`, rule);
      if (preset === "ask" && !invocation.isWrapped) this.requireApproval(`it runs \`${invocation.text}\``, rule);
    }
  }

  /** Checks the rules that name the tool without a pattern. */
  checkUse(tool: ToolName): void {
    this.applyRules(tool, () => false);
  }

  /** Checks rules such as `Agent(Explore)` and `Skill(deploy)` against the names of a role or a skill. */
  checkNamed(tool: "subagent" | "skill", names: string[]): void {
    const fitting = (list: string[] | undefined): string | undefined =>
      rulesFor(tool, list).find(
        ({ pattern }) => pattern && names.some((name) => matches(pattern.toLowerCase(), name.toLowerCase())),
      )?.text;
    refuseIfDenied(fitting(this.permissions.deny));
    this.confirmIfAsked(fitting(this.permissions.ask));
  }

  /** Checks a call of an MCP server's or a coding CLI's tool. `risk` says why the call may be dangerous, if it may. */
  checkTool(name: string, risk?: string): void {
    const isAllowed = this.applyRules("mcp", (pattern) => fitsMcpPattern(pattern, name));
    this.checkExternalAction(`it calls ${name}`, isAllowed, isMcpName(name) ? name : undefined, risk);
  }

  checkSearch(): void {
    this.checkExternalAction(
      "it searches the web",
      this.applyRules("web_search", () => false),
      "WebSearch",
    );
  }

  /** Call this before the host name is resolved. */
  checkFetch(url: URL, action = `it fetches from ${url.host}`): void {
    const { allow, ask = [], deny } = this.permissions;
    refuseIfDenied(matchingRules(deny, url)[0]?.text);
    this.confirmIfAsked(matchingRules(ask, url)[0]?.text);
    this.checkExternalAction(action, matchingRules(allow, url).length > 0, `WebFetch(domain:${url.host})`);
  }

  /** A loopback or private address needs an allow rule that names it or its host, whatever the preset. */
  checkAddress(url: URL, address: string, isPublic: boolean): void {
    const { allow, deny } = this.permissions;
    refuseIfDenied(matchingRules(deny, url, address)[0]?.text);
    if (isPublic || matchingRules(allow, url, address).some(({ isAnyHost }) => !isAnyHost)) return;
    const rule = `"web_fetch ${url.host}" under [permissions] allow`;
    refuse(`${url.host} is a loopback or private address (${address}), which needs ${rule}`);
  }

  /** A rule that restricts holds for a symbolic link's own path, and for its target. Returns the target. */
  private checkFileRules(access: Access, path: string): string {
    const { limits } = this;
    const real = realPath(this.workspace, path);
    const given = resolve(this.workspace, path);
    refuse(access === "read" ? limits.readDenial(real) : limits.runDenial(real));
    refuseIfDenied(limits.ruleFor("deny", access, given) ?? limits.ruleFor("deny", "read", given));
    this.confirmIfAsked(limits.ruleFor("ask", access, real) ?? limits.ruleFor("ask", access, given));
    return real;
  }

  /** The first rule of the list that names the tool alone, or with a pattern that `fits`. */
  private ruleWhere(
    list: "allow" | "ask" | "deny",
    tool: Rule["tools"][number],
    fits: (pattern: string) => boolean,
  ): string | undefined {
    return rulesFor(tool, this.permissions[list]).find(({ pattern }) => pattern === undefined || fits(pattern))?.text;
  }

  /** Enforces the `deny` and `ask` rules, and returns whether an `allow` rule fits. */
  private applyRules(tool: Rule["tools"][number], fits: (pattern: string) => boolean): boolean {
    refuseIfDenied(this.ruleWhere("deny", tool, fits));
    this.confirmIfAsked(this.ruleWhere("ask", tool, fits));
    return this.ruleWhere("allow", tool, fits) !== undefined;
  }

  private confirmIfAsked(rule: string | undefined): void {
    if (rule !== undefined) this.confirm(`the rule "${rule}" asks for that`);
  }

  private checkExternalAction(action: string, isAllowed: boolean, rule?: string, risk?: string): void {
    const { preset } = this.permissions;
    if (preset === "read-only" || (preset === "ask" && !isAllowed)) this.requireApproval(action, rule);
    if (risk !== undefined && !isAllowed) this.requireApproval(risk, rule);
  }

  /** With a `rule`, a person may grant that in place of approving each time. */
  private requireApproval(reason: string, rule?: string): void {
    const { preset } = this.permissions;
    if (preset === "read-only") refuse(`${reason}, and this run is read-only`);
    if (preset === "full-access" || (rule !== undefined && this.scope.isGranted?.(rule))) return;
    throw new Refusal(reason, true, rule);
  }
}
