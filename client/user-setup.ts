// Everything that the user, the project and the plugins have set up for agents.
import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { InstructionReader } from "../agents/instructions.js";
import { loadRoles } from "../agents/roles.js";
import { loadSkills } from "../agents/skills.js";
import { textsOf } from "../project/claude/files.js";
import { type ClaudeSetup, loadClaudeSetup, mcpServersOf } from "../project/claude/setup.js";
import { type Config, loadConfig } from "../project/config/config.js";
import { isTrusted } from "../project/config/trust.js";
import { FileRules } from "../project/file-rules.js";
import { projectRoot } from "../project/paths.js";
import type { SearchScope } from "../project/plugins/load.js";
import type { Permissions } from "../protocol/setup/permissions.js";
import type { SetupProblem } from "../protocol/setup/problems.js";
import type { Role } from "../protocol/setup/roles.js";
import { rulesFor } from "../protocol/setup/rules.js";
import type { Skill } from "../protocol/setup/skills.js";

export interface UserSetup {
  config: Config;
  configWarnings: string[];
  claude: ClaudeSetup;
  permissions: Permissions;
  roles: Role[];
  /** Why each unusable role file was skipped. */
  skippedRoles: string[];
  skills: Skill[];
  mcpServers: string[];
  instructions: InstructionReader["found"];
  instructionExcludes: string[];
  /** Those of the settings, plugins, skills and instructions. */
  problems: SetupProblem[];
}

function permissionsOf({ permissions, sandbox }: Config, { settings }: ClaudeSetup): Permissions {
  const merged = (list: "allow" | "ask" | "deny"): string[] => [
    ...new Set([...permissions[list], ...settings.flatMap(({ rules }) => rules[list])]),
  ];
  return {
    preset: permissions.preset,
    onApproval: "wait",
    allow: merged("allow"),
    ask: merged("ask"),
    deny: merged("deny"),
    sandbox,
  };
}

export function loadUserSetup(scope: SearchScope): UserSetup {
  const { cwd } = scope;
  const root = projectRoot(cwd);
  const { config, warnings: configWarnings } = loadConfig(cwd);
  const claude = loadClaudeSetup(scope);
  const permissions = permissionsOf(config, claude);
  const problems = [...claude.problems];
  const { roles, problems: skippedRoles } = loadRoles(cwd, claude.plugins);
  const denied = new FileRules(rulesFor("read_file", permissions.deny), relative(root, cwd), "restricts");
  const excludes = claude.settings.flatMap(({ values }) => textsOf(values["claudeMdExcludes"])).filter(Boolean);
  const mayRead = (real: string): boolean => denied.ruleFor(real, realpathSync(root)) === undefined;
  const reader = new InstructionReader({ root, isTrusted: isTrusted(root), excludes, mayRead });
  reader.readDownTo(cwd);
  return {
    config,
    configWarnings,
    claude,
    permissions,
    roles: claude.areHooksOff ? roles.map((role) => ({ ...role, hooks: undefined })) : roles,
    skippedRoles,
    skills: loadSkills(cwd, claude.plugins, problems),
    mcpServers: [...mcpServersOf(config, claude).keys()],
    instructions: reader.found,
    instructionExcludes: excludes,
    problems: [...problems, ...reader.problems],
  };
}

/** The problems of these severities, each with its file. */
export function problemTexts(
  problems: SetupProblem[],
  severities: SetupProblem["severity"][] = ["error", "warning"],
): string[] {
  return problems
    .filter(({ severity }) => severities.includes(severity))
    .map(({ path, message }) => `${path}: ${message}`);
}
