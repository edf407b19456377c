import { relative, resolve } from "node:path";
import { setUpModels } from "../../agents/providers.js";
import { withOwnFiles } from "../../project/changes/own-files.js";
import type { Config } from "../../project/config/config.js";
import { isTrusted } from "../../project/config/trust.js";
import { KeyMask } from "../../project/key-mask.js";
import { projectRoot } from "../../project/paths.js";
import { relocated, relocator } from "../../project/records/places.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { findBubblewrap } from "../../project/system/bubblewrap.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import type { RunOptions } from "../../protocol/runs/options.js";
import { currentParts, DEFAULT_MAX_AGENTS, type Limits, type Setup } from "../../protocol/runs/run.js";
import type { Delegation } from "../../protocol/setup/delegation.js";
import { instructionsText } from "../../protocol/setup/instructions.js";
import type { ModelSetup } from "../../protocol/setup/models.js";
import {
  DEFAULT_SANDBOX,
  PERMISSION_PRESETS,
  type Permissions,
  SANDBOX_MODES,
} from "../../protocol/setup/permissions.js";
import { requirePerson } from "../person.js";
import { loadUserSetup, problemTexts } from "../user-setup.js";
import { withOptions } from "./options.js";
import { withCurrentRemote, withTokenVariables } from "./remote-roles.js";

function limitsOf({ agents }: Config): Limits {
  return {
    concurrency: agents.max_active_subagents,
    maxAgents: DEFAULT_MAX_AGENTS,
    maxJobs: agents.max_active_jobs,
    stallMs: agents.stall_threshold_secs * 1000,
    lostMs: agents.lost_threshold_secs * 1000,
    lostAction: agents.lost_action,
  };
}

export function allowsWorkflows(): boolean {
  return /^(0|false|no|off|)$/i.test(process.env["STEP_DISABLE_WORKFLOW"]?.trim() ?? "");
}

function delegationOf({ agents, subagent }: Config, root: string): Delegation {
  return {
    mode: agents.delegation,
    confirm: agents.confirm_delegation,
    maxDepth: agents.max_depth,
    allowsBackground: subagent.background,
    idleMs: subagent.idle_timeout_secs * 1000,
    allowsWorkflows: allowsWorkflows(),
    isProjectTrusted: isTrusted(root),
  };
}

/** For work that calls no model: if the configured model cannot be set up, warns and continues without any. */
export function modelsIfAny(config: Config, notify: Notify): ModelSetup {
  try {
    return setUpModels(config, process.env);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    notify({ kind: "warning", text: error.message });
    return setUpModels({ ...config, providers: {}, models: {} }, {});
  }
}

/** A strict run does not start without its sandbox. */
function checked(setup: Setup, isRehearsal: boolean | undefined): Setup {
  const problem = setup.permissions.sandbox?.mode === "strict" && !isRehearsal && findBubblewrap().problem;
  if (problem) throw new UsageError(`--sandbox strict cannot be enforced. ${problem}`);
  return setup;
}

/** Builds the setup for a run or a session in `cwd` from the current config, roles, environment and options. */
export function readSetup(
  cwd: string,
  options: RunOptions & { rehearse?: boolean; needsModel?: boolean },
  notify: Notify,
): Setup {
  const pluginDirs = options.pluginDir?.map((folder) => resolve(cwd, folder));
  const { config, claude, problems, ...own } = loadUserSetup({ cwd, pluginDirs });
  const errors = problemTexts(problems, ["error"]);
  if (errors.length > 0) throw new UsageError(errors.join("\n"));
  for (const text of new Set([...own.configWarnings, ...own.skippedRoles, ...problemTexts(problems)]))
    notify({ kind: "warning", text });
  const root = projectRoot(cwd);
  const models = withTokenVariables(
    (options.rehearse || options.needsModel === false) && options.model === undefined
      ? modelsIfAny(config, notify)
      : setUpModels(config, process.env, options.model),
    own.roles,
  );
  const instructions = new KeyMask(models.keyVariables).json(own.instructions.map(({ path: _path, ...one }) => one));
  const setup: Setup = {
    directory: relative(root, cwd),
    limits: limitsOf(config),
    permissions: own.permissions,
    models,
    roles: own.roles,
    mcpServers: own.mcpServers,
    delegation: delegationOf(config, root),
    instructions: instructionsText(instructions.filter(({ onlyFor }) => !onlyFor)) || undefined,
    scopedRules: instructions.filter(({ onlyFor }) => onlyFor),
    instructionExcludes: own.instructionExcludes,
    hooks: claude.hooks,
    skills: own.skills,
    plugins: claude.plugins.map((plugin) => ({
      name: plugin.name,
      root: plugin.root,
      data: plugin.data,
      isTrusted: plugin.isTrusted,
    })),
    pluginDirs,
    ownFiles: withOwnFiles(undefined, root),
  };
  return checked(withOptions(setup, options), options.rehearse);
}

/** A task could otherwise get what it was refused, by resuming its own run with more power. */
function refuseMorePower({ preset, sandbox = DEFAULT_SANDBOX }: Permissions, options: RunOptions): void {
  const rises = <T>(levels: readonly T[], from: T, to = from): boolean => levels.indexOf(to) > levels.indexOf(from);
  if (rises(PERMISSION_PRESETS, preset, options.permissions) || rises(SANDBOX_MODES, sandbox.mode, options.sandbox))
    requirePerson("give a run more power");
}

/**
 * Updates a setup on resume. A run keeps its roles, rules, instructions and model. It gains new roles and restrictions,
 * and has the current providers, remote agents, MCP servers, hooks, skills and plugins. A session has no finished calls
 * to keep valid, so it rereads everything but its model, limits, preset and sandbox mode.
 */
export function renewSetup(folder: RunFolder, options: RunOptions, notify: Notify): Setup {
  const setup = folder.setup();
  const before = setup.permissions;
  refuseMorePower(before, options);
  const kept = {
    model: options.model ?? setup.models.default,
    sandbox: options.sandbox ?? before.sandbox?.mode,
    pluginDir: pluginDirsFor(folder, options),
    rehearse: folder.manifest().rehearsal,
  };
  const now = readSetup(resolve(folder.projectRoot, setup.directory), kept, notify);
  if (folder.isSession) {
    const { concurrency, maxAgents } = setup.limits;
    const limits = { ...now.limits, concurrency, maxAgents };
    const permissions = { ...now.permissions, preset: before.preset, onApproval: before.onApproval };
    return withOptions({ ...now, limits, permissions }, { ...options, budget: undefined });
  }
  const newRoles = now.roles.filter(({ name }) => !setup.roles.some((role) => role.name === name));
  const both = (list: "ask" | "deny"): string[] => [
    ...new Set([...(before[list] ?? []), ...(now.permissions[list] ?? [])]),
  ];
  const renewed = {
    ...currentParts(now),
    roles: [...setup.roles.map((role) => withCurrentRemote(role, now.roles)), ...newRoles],
    permissions: { ...before, ask: both("ask"), deny: both("deny"), sandbox: now.permissions.sandbox },
    models: { ...now.models, aliases: { ...now.models.aliases, ...setup.models.aliases } },
  };
  return withOptions({ ...setup, ...renewed }, options);
}

/** The folders that `--plugin-dir` names now, or else those that the run had, where they are after a move. */
export function pluginDirsFor(folder: RunFolder, { cwd = ".", pluginDir }: RunOptions): string[] | undefined {
  const { pluginDirs } = folder.setup();
  return pluginDir?.map((path) => resolve(cwd, path)) ?? (pluginDirs && relocated(pluginDirs, relocator(folder)));
}
