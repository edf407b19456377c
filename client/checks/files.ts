import { existsSync, statSync } from "node:fs";
import { resolve, sep } from "node:path";
import { loadRoleFile, loadRoles, ROLE_FILE, roleFolders } from "../../agents/roles.js";
import { resolveTools, withMcpServers } from "../../agents/tool-names.js";
import { loadConfig, mcpServerNames } from "../../project/config/config.js";
import { displayPath, isInside } from "../../project/paths.js";
import { CompileError } from "../../project/scripts/compile.js";
import { reviewScript, type ScriptFinding } from "../../project/scripts/review.js";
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
import { findRole, noSuchRole, rolesIn } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import type { CompiledScript } from "../../protocol/setup/script.js";
import { modelsIfAny } from "../runs/setup.js";

export interface Problem {
  /** An error stops a run that reaches it, and a warning does not. A note marks something that could not be checked. */
  severity: "error" | "warning" | "note";
  message: string;
  line: number | null;
  column: number | null;
}

export interface CheckedFile {
  file: string;
  kind: "script" | "role";
  problems: Problem[];
}

const NO_POSITION = { line: null, column: null };
const ROLE_OR_SCRIPT_FILE = new RegExp(`${ROLE_FILE.source}|${SCRIPT_FILE.source}`, "i");
const IGNORED_PATHS = /(^|\/)(node_modules|\.git|workflows\/(runs|sessions|worktrees))\//;

function usageMessage(error: unknown): string {
  if (error instanceof UsageError) return error.message;
  throw error;
}

/** Checks each file once. Checking a script also checks the roles and scripts that it names. */
class Checker {
  readonly checked = new Map<string, CheckedFile>();
  private readonly cwd: string;
  private readonly roles: Role[];
  private readonly models: ModelSetup;
  private readonly mcpServers: string[];

  constructor(cwd: string, notify: Notify) {
    const { config, warnings } = loadConfig(cwd);
    for (const text of warnings) notify({ kind: "warning", text });
    this.cwd = cwd;
    this.roles = rolesIn(loadRoles(cwd).roles);
    this.models = modelsIfAny(config, notify);
    this.mcpServers = mcpServerNames(config);
  }

  checkRole(path: string): void {
    const problems = this.begin(path, "role");
    if (!problems) return;
    try {
      const role = withMcpServers(loadRoleFile(path, "project"), this.mcpServers);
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
      if (problems) problems.push(...reviewScript(script).flatMap((remark) => this.problemsFor(remark, script)));
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      const problem = { severity: "error", message: error.reason, ...error.place } as const;
      this.begin(resolve(this.cwd, error.file), "script")?.push(problem);
    }
  }

  checkFile(path: string): void {
    if (ROLE_FILE.test(path)) return this.checkRole(path);
    try {
      this.checkScript(() => loadScriptFile(this.cwd, path));
    } catch (error) {
      this.begin(path, "script")?.push({ severity: "error", message: usageMessage(error), ...NO_POSITION });
    }
  }

  /** Returns the list to which the file's problems are added, or `undefined` if the file was already checked. */
  private begin(path: string, kind: CheckedFile["kind"]): Problem[] | undefined {
    if (this.checked.has(path)) return undefined;
    const problems: Problem[] = [];
    this.checked.set(path, { file: displayPath(this.cwd, path), kind, problems });
    return problems;
  }

  private problemsFor({ kind, text, ...place }: ScriptFinding, script: CompiledScript): Problem[] {
    const { cwd, roles } = this;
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
        return found("warning", ...withMcpServers(resolveTools([text]), this.mcpServers).warnings);
      case "script":
      case "scriptPath":
        try {
          this.checkScript(() =>
            kind === "script" ? loadSavedScript(cwd, text) : loadScriptFile(cwd, locateScript(cwd, text, script.path)),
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
  const isKey = warning.startsWith("The model") ? /^model\s*:/i : /^([a-z-]*tools|hooks)\s*:/i;
  const keyAt = lines.findIndex((line) => isKey.test(line));
  const at = lines.findIndex((line, index) => index >= keyAt && line.includes(quoted));
  return at === -1 ? NO_POSITION : { line: at + 1, column: (lines[at]?.indexOf(quoted) ?? 0) + 1 };
}

function usersFiles(cwd: string): string[] {
  const folders = roleFolders(cwd).filter(({ source }) => source !== "built-in");
  return [
    ...savedFiles(cwd)
      .flat()
      .filter((path) => !isInside(bundledFolder(), path)),
    ...folders.flatMap(({ folder }) => filesUnder(folder, ROLE_FILE)),
  ];
}

/** Each of `given` is a file, a folder or a saved script's name. With none, it checks all saved scripts and roles. */
export function checkFiles(cwd: string, given: string[], notify: Notify): CheckedFile[] {
  const checker = new Checker(cwd, notify);
  for (const path of given.length === 0 ? usersFiles(cwd) : []) checker.checkFile(path);
  for (const name of given) {
    const path = resolve(cwd, name);
    const isFolder = existsSync(path) && statSync(path).isDirectory();
    const files = isFolder
      ? filesUnder(path, ROLE_OR_SCRIPT_FILE)
      : ROLE_OR_SCRIPT_FILE.test(path) && existsSync(path)
        ? [path]
        : [];
    for (const file of files) if (!IGNORED_PATHS.test(file.slice(path.length))) checker.checkFile(file);
    if (files.length > 0) continue;
    if (isFolder && name.includes(sep)) throw new UsageError(`${name} holds no script and no role.`);
    if (ROLE_FILE.test(path)) throw new UsageError(`There is no role file at ${name}.`);
    if (/\.(toml|ya?ml|json)$/.test(path))
      throw new UsageError(`${name} is neither a script nor a role. \`stepflow doctor\` checks the settings.`);
    checker.checkScript(() => loadScript(cwd, name));
  }
  return [...checker.checked.values()];
}
