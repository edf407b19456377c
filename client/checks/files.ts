import { dirname, resolve, sep } from "node:path";
import { loadRoleFile, ROLE_FILE, roleFolders, withTrust } from "../../agents/roles.js";
import { loadSkillFile, SKILL_FILE } from "../../agents/skills.js";
import { resolveTools, withMcpServers } from "../../agents/tool-names.js";
import { displayPath, isInside } from "../../project/paths.js";
import type { Plugin, SearchScope } from "../../project/plugins/load.js";
import { hasManifest } from "../../project/plugins/manifest.js";
import { accessProblem } from "../../project/remote-agents/access.js";
import { checkArgsSchema } from "../../project/scripts/args.js";
import { withoutHelpers } from "../../project/scripts/helpers.js";
import { importedFiles } from "../../project/scripts/imported-files.js";
import { type ParsedScript, parseScriptFile, withImports } from "../../project/scripts/load.js";
import { CompileError } from "../../project/scripts/parse.js";
import { reviewModule, reviewScript, type ScriptDiagnostic } from "../../project/scripts/review.js";
import {
  bundledFolder,
  findSavedScript,
  findScript,
  locateScript,
  SCRIPT_FILE,
  savedFiles,
} from "../../project/scripts/saved.js";
import { filesUnder, isFile, isFolder, readUserText } from "../../project/system/files.js";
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
        withTrust(loadRoleFile({ path, source, plugin }), this.scope.cwd, plugin),
        this.setup.mcpServers,
      );
      const missing = (role.skills ?? []).filter((name) => !findSkill(this.setup.skills, name));
      role.warnings.push(...missing.map((name) => `There is no skill "${name}" to preload.`));
      const problem = role.remote && !role.remote.refusal && accessProblem(role.remote);
      if (problem) role.warnings.push(problem);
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

  /** `find` throws if there is no such script. A compile error is reported as a problem instead. */
  async checkScript(find: () => ParsedScript): Promise<void> {
    try {
      const parsed = find();
      if (this.checked.has(parsed.path)) return;
      const { script, source } = await withImports(parsed, this.scope);
      await this.report(script.path, script, () => reviewScript(source, script.file));
      await this.checkArgsSchema(script);
      for (const { path, text } of importedFiles(script))
        if (SCRIPT_FILE.test(path)) await this.report(path, script, () => reviewModule(text, path));
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      const problem = { severity: "error", message: error.reason, ...error.place } as const;
      this.begin(resolve(this.scope.cwd, error.file), "script")?.push(problem);
    }
  }

  /** Helpers are checked with the scripts that import them. */
  async checkFiles(paths: string[]): Promise<void> {
    const scripts = new Set(withoutHelpers(paths.filter((path) => SCRIPT_FILE.test(path))));
    for (const path of paths) {
      if (SKILL_FILE.test(path)) this.checkSkill(path);
      else if (ROLE_FILE.test(path)) this.checkRole(path);
      else if (scripts.has(path) || !SCRIPT_FILE.test(path)) await this.checkScriptFile(path);
    }
  }

  private async checkScriptFile(path: string): Promise<void> {
    try {
      await this.checkScript(() => parseScriptFile(this.scope.cwd, path));
    } catch (error) {
      this.begin(path, "script")?.push({ severity: "error", message: usageMessage(error), ...NO_POSITION });
    }
  }

  private async checkArgsSchema(script: CompiledScript): Promise<void> {
    const { problems = [] } = this.checked.get(script.path) ?? {};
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

  /** `path` is the script's own file, or one that it imports. */
  private async report(path: string, script: CompiledScript, review: () => ScriptDiagnostic[]): Promise<void> {
    const problems = this.begin(path, "script");
    if (problems) for (const diagnostic of review()) problems.push(...(await this.problemsFor(diagnostic, script)));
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

  private async problemsFor({ kind, text, ...place }: ScriptDiagnostic, script: CompiledScript): Promise<Problem[]> {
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
          await this.checkScript(() =>
            kind === "script"
              ? findSavedScript(this.scope, text)
              : parseScriptFile(cwd, locateScript(cwd, text, script.path)),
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
  await checker.checkFiles(usersFiles(scope, setup, given.length === 0 ? undefined : plugins));
  const names = given.filter((one) => !givenPlugins.includes(one));
  const isGivenFile = (path: string): boolean => ROLE_OR_SCRIPT_FILE.test(path) && isFile(path);
  await checker.checkFiles(names.map((name) => resolve(cwd, name)).filter(isGivenFile));
  for (const name of names) {
    const path = resolve(cwd, name);
    const files = isFolder(path) ? filesIn(path) : [];
    await checker.checkFiles(files.filter((file) => !IGNORED_PATHS.test(file.slice(path.length))));
    if (files.length > 0 || isGivenFile(path)) continue;
    if (isFolder(path) && name.includes(sep)) throw new UsageError(`${name} holds no script and no role.`);
    if (ROLE_FILE.test(path)) throw new UsageError(`There is no role file at ${name}.`);
    if (/\.(toml|ya?ml|json)$/.test(path))
      throw new UsageError(`${name} is neither a script nor a role. \`stepflow doctor\` checks the settings.`);
    await checker.checkScript(() => findScript(scope, name));
  }
  const checked = [...checker.checked.values()];
  const others = checkSetupFiles(scope, setup, { withSkills: given.length === 0 || givenPlugins.length > 0 });
  return [...checked, ...others.filter(({ file }) => !checked.some((one) => one.file === file))];
}
