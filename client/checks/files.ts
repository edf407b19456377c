import { existsSync, statSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { loadRoleFile, ROLE_FILE, roleFolders, withTrust } from "../../agents/roles.js";
import { loadSkillFile, SKILL_FILE } from "../../agents/skills.js";
import { resolveTools, withMcpServers } from "../../agents/tool-names.js";
import { displayPath, isInside } from "../../project/paths.js";
import type { Plugin, SearchScope } from "../../project/plugins/load.js";
import { hasManifest } from "../../project/plugins/manifest.js";
import { checkArgsSchema } from "../../project/scripts/args.js";
import { CompileError } from "../../project/scripts/compile.js";
import { reviewScript, type ScriptDiagnostic } from "../../project/scripts/review.js";
import {
  bundledFolder,
  loadSavedScript,
  loadScript,
  loadScriptFile,
  locateScript,
  SCRIPT_FILE,
  savedFiles,
} from "../../project/scripts/saved.js";
import { filesUnder, readUserText } from "../../project/system/files.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import { resolveModel } from "../../protocol/setup/model-names.js";
import type { ModelSetup } from "../../protocol/setup/models.js";
import type { Report } from "../../protocol/setup/problems.js";
import { findRole, noSuchRole, rolesIn } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import type { CompiledScript } from "../../protocol/setup/script.js";
import { findSkill } from "../../protocol/setup/skills.js";
import { modelsIfAny } from "../runs/setup.js";
import { loadUserSetup, type UserSetup } from "../user-setup.js";
import { type CheckedFile, NO_POSITION, type Problem } from "./checked-file.js";
import { checkSetupFiles } from "./setup-files.js";

const ROLE_OR_SCRIPT_FILE = new RegExp(`${ROLE_FILE.source}|${SCRIPT_FILE.source}`, "i");
const OTHER_FILES = /\/(\.claude\/(commands|rules|hooks)\/.*|(CLAUDE|AGENTS)(\.local)?\.md)$/;
const IGNORED_PATHS = /(^|\/)(node_modules|\.git|workflows\/(runs|sessions|worktrees))\//;

function usageMessage(error: unknown): string {
  if (error instanceof UsageError) return error.message;
  throw error;
}

/** Checks each file once. Checking a script also checks the roles and scripts that it names. */
class Checker {
  readonly checked = new Map<string, CheckedFile>();
  private readonly scripts = new Map<CompiledScript, Problem[]>();
  private readonly scope: SearchScope;
  private readonly setup: UserSetup;
  private readonly roles: Role[];
  private readonly models: ModelSetup;

  constructor(scope: SearchScope, setup: UserSetup, notify: Notify) {
    this.scope = scope;
    this.setup = setup;
    this.roles = rolesIn(setup.roles);
    this.models = modelsIfAny(setup.config, notify);
  }

  checkRole(path: string): void {
    const problems = this.begin(path, "role");
    if (!problems) return;
    try {
      const folders = roleFolders(this.scope.cwd, this.setup.claude.plugins);
      const { source = "project", plugin } = folders.find(({ folder }) => isInside(folder, path)) ?? {};
      const role = withMcpServers(
        withTrust(loadRoleFile({ path, source, plugin }), this.scope.cwd),
        this.setup.mcpServers,
      );
      const missing = (role.skills ?? []).filter((name) => !findSkill(this.setup.skills, name));
      role.warnings.push(...missing.map((name) => `There is no skill "${name}" to preload.`));
      const lines = readUserText(path).split("\n");
      const { warning } = resolveModel(this.models, role.model);
      for (const text of [...role.warnings, ...(warning ? [warning] : [])]) {
        const message = text.replace(`${path}: `, "");
        problems.push({ severity: "warning", message, ...placeInRole(lines, message) });
      }
    } catch (error) {
      problems.push({ severity: "error", message: `It is skipped: ${usageMessage(error)}`, ...NO_POSITION });
    }
  }

  /** `load` throws if there is no such script. A compile error is reported as a problem instead. */
  checkScript(load: () => { script: CompiledScript }): void {
    try {
      const { script } = load();
      const problems = this.begin(script.path, "script");
      if (!problems) return;
      this.scripts.set(script, problems);
      problems.push(...reviewScript(script).flatMap((remark) => this.problemsFor(remark, script)));
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      const problem = { severity: "error", message: error.reason, ...error.place } as const;
      this.begin(resolve(this.scope.cwd, error.file), "script")?.push(problem);
    }
  }

  /** Checks the `meta.args` of the scripts that have been checked so far. */
  async checkArgsSchemas(): Promise<void> {
    for (const [script, problems] of this.scripts) {
      try {
        const warning = await checkArgsSchema(script);
        if (warning) problems.unshift({ severity: "warning", message: warning, ...NO_POSITION });
      } catch (error) {
        if (!(error instanceof CompileError)) throw error;
        // The review of the script's code may have found the same fault.
        if (!problems.some(({ line, column }) => line === error.place.line && column === error.place.column))
          problems.unshift({ severity: "error", message: error.reason, ...error.place });
      }
    }
  }

  checkFile(path: string): void {
    if (SKILL_FILE.test(path)) return this.checkSkill(path);
    if (ROLE_FILE.test(path)) return this.checkRole(path);
    try {
      this.checkScript(() => loadScriptFile(this.scope.cwd, path));
    } catch (error) {
      this.begin(path, "script")?.push({ severity: "error", message: usageMessage(error), ...NO_POSITION });
    }
  }

  private checkSkill(path: string): void {
    const problems = this.begin(path, "skill");
    const report: Report = (severity, message) => problems?.push({ severity, message, ...NO_POSITION });
    try {
      loadSkillFile(path, { folder: path, source: "project" }, report);
    } catch (error) {
      report("error", `It is skipped: ${usageMessage(error)}`);
    }
  }

  /** Returns the list to which the file's problems are added, or `undefined` if the file was already checked. */
  private begin(path: string, kind: CheckedFile["kind"]): Problem[] | undefined {
    if (this.checked.has(path)) return undefined;
    const problems: Problem[] = [];
    this.checked.set(path, { file: displayPath(this.scope.cwd, path), kind, problems });
    return problems;
  }

  private problemsFor({ kind, text, ...place }: ScriptDiagnostic, script: CompiledScript): Problem[] {
    const { roles } = this;
    const { cwd } = this.scope;
    const found = (severity: Problem["severity"], ...messages: (string | undefined)[]): Problem[] =>
      messages.flatMap((message) => (message === undefined ? [] : [{ severity, message, ...place }]));
    switch (kind) {
      case "role": {
        const role = findRole(roles, text);
        if (role && role.source !== "built-in") this.checkRole(role.path);
        return role ? [] : found("error", noSuchRole(roles, text));
      }
      case "model":
        return found("warning", resolveModel(this.models, text).warning);
      case "tool":
        return found("warning", ...withMcpServers(resolveTools([text]), this.setup.mcpServers).warnings);
      case "script":
      case "scriptPath":
        try {
          this.checkScript(() =>
            kind === "script"
              ? loadSavedScript(this.scope, text)
              : loadScriptFile(cwd, locateScript(cwd, text, script.path)),
          );
          return [];
        } catch (error) {
          return found("error", usageMessage(error));
        }
      default:
        return found(kind, text);
    }
  }
}

/** Finds the text that a warning quotes in the front matter. The search starts at the key, to skip the description. */
function placeInRole(lines: string[], warning: string): Pick<Problem, "line" | "column"> {
  const quoted = /"([^"]+)"/.exec(warning)?.[1] ?? "";
  const isKey = warning.startsWith("The model") ? /^model\s*:/i : /^\s*(?!name|description)[\w-]+\s*:/i;
  const keyAt = lines.findIndex((line) => isKey.test(line));
  const at = lines.findIndex((line, index) => index >= keyAt && line.includes(quoted));
  return at === -1 ? NO_POSITION : { line: at + 1, column: (lines[at]?.indexOf(quoted) ?? 0) + 1 };
}

/** The saved scripts and roles, or only those of these plugins. */
function usersFiles(scope: SearchScope, { claude }: UserSetup, only?: Plugin[]): string[] {
  const folders = roleFolders(scope.cwd, only ?? claude.plugins).filter(({ source }) =>
    only ? source === "plugin" : source !== "built-in",
  );
  const scripts = savedFiles(scope).filter(({ prefix }) => !only || only.some(({ name }) => prefix === `${name}:`));
  return [
    ...scripts.flatMap(({ files }) => files).filter((path) => !isInside(bundledFolder(), path)),
    ...folders.flatMap(({ folder }) => filesUnder(folder, ROLE_FILE)),
  ];
}

/** The scripts, roles and skills in a folder. A skill's own files, commands and instructions are none of these. */
function filesIn(folder: string): string[] {
  const files = filesUnder(folder, ROLE_OR_SCRIPT_FILE);
  const skills = files.filter((file) => SKILL_FILE.test(file)).map((file) => dirname(file) + sep);
  return files.filter(
    (file) => SKILL_FILE.test(file) || !(OTHER_FILES.test(file) || skills.some((skill) => file.startsWith(skill))),
  );
}

/**
 * Each of `given` is a file, a folder, a plugin or a saved script's name. With none, it checks all saved scripts, roles
 * and skills. The settings, instructions and plugins come last in any case, since every run has them.
 */
export async function checkFiles(
  { cwd, pluginDirs = [] }: SearchScope,
  given: string[],
  notify: Notify,
): Promise<CheckedFile[]> {
  const givenPlugins = given.filter((name) => hasManifest(resolve(cwd, name)));
  const scope = { cwd, pluginDirs: [...givenPlugins, ...pluginDirs] };
  const setup = loadUserSetup(scope);
  for (const text of setup.configWarnings) notify({ kind: "warning", text });
  const checker = new Checker(scope, setup, notify);
  const plugins = setup.claude.plugins.filter(({ root }) =>
    givenPlugins.some((name) => isInside(resolve(cwd, name), root)),
  );
  for (const path of usersFiles(scope, setup, given.length === 0 ? undefined : plugins)) checker.checkFile(path);
  for (const name of given.filter((one) => !givenPlugins.includes(one))) {
    const path = resolve(cwd, name);
    const isFolder = existsSync(path) && statSync(path).isDirectory();
    const files = isFolder ? filesIn(path) : ROLE_OR_SCRIPT_FILE.test(path) && existsSync(path) ? [path] : [];
    for (const file of files) if (!IGNORED_PATHS.test(file.slice(path.length))) checker.checkFile(file);
    if (files.length > 0) continue;
    if (isFolder && name.includes(sep)) throw new UsageError(`${name} holds no script and no role.`);
    if (ROLE_FILE.test(path)) throw new UsageError(`There is no role file at ${name}.`);
    if (/\.(toml|ya?ml|json)$/.test(path))
      throw new UsageError(`${name} is neither a script nor a role. \`stepflow doctor\` checks the settings.`);
    checker.checkScript(() => loadScript(scope, name));
  }
  await checker.checkArgsSchemas();
  const checked = [...checker.checked.values()];
  const others = checkSetupFiles(scope, setup, { withSkills: given.length === 0 || givenPlugins.length > 0 });
  return [...checked, ...others.filter(({ file }) => !checked.some((one) => one.file === file))];
}
