import { relative, resolve } from "node:path";
import { setUpModels } from "../../agents/providers.js";
import { loadRoles } from "../../agents/roles.js";
import { withOwnFiles } from "../../project/changes/own-files.js";
import { type Config, loadConfig, mcpServerNames } from "../../project/config/config.js";
import { isTrusted } from "../../project/config/trust.js";
import { readInstructions } from "../../project/instructions.js";
import { projectRoot } from "../../project/paths.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import type { Limits, Setup } from "../../protocol/runs/run.js";
import type { Delegation } from "../../protocol/setup/delegation.js";
import type { ModelSetup } from "../../protocol/setup/models.js";
import { type RunOptions, withOptions } from "./options.js";

const DEFAULT_MAX_AGENTS = 1000;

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

/** Builds the setup for a run or a session in `cwd` from the current config, roles, environment and options. */
export function readSetup(cwd: string, options: RunOptions & { rehearse?: boolean }, notify: Notify): Setup {
  const { config, warnings } = loadConfig(cwd);
  const { roles, problems } = loadRoles(cwd);
  for (const text of [...warnings, ...problems]) notify({ kind: "warning", text });
  const root = projectRoot(cwd);
  const setup: Setup = {
    directory: relative(root, cwd),
    limits: limitsOf(config),
    permissions: { ...config.permissions, onApproval: "wait" },
    models:
      options.rehearse && options.model === undefined
        ? modelsIfAny(config, notify)
        : setUpModels(config, process.env, options.model),
    roles,
    mcpServers: mcpServerNames(config),
    delegation: delegationOf(config, root),
    instructions: readInstructions(cwd),
    ownFiles: withOwnFiles(undefined, root),
  };
  return withOptions(setup, options);
}

/**
 * Updates a setup on resume. A run keeps its roles and model, and gains new roles and the current providers and MCP
 * servers. A session has no finished calls to keep valid, so it rereads everything but its model, limits and preset.
 */
export function renewSetup(folder: RunFolder, options: RunOptions, notify: Notify): Setup {
  const setup = folder.setup();
  const model = options.model ?? setup.models.default;
  const now = readSetup(
    resolve(folder.projectRoot, setup.directory),
    { model, rehearse: folder.manifest().rehearsal },
    notify,
  );
  if (folder.isSession) {
    const { concurrency, maxAgents } = setup.limits;
    const limits = { ...now.limits, concurrency, maxAgents };
    const { preset, onApproval } = setup.permissions;
    const permissions = { ...now.permissions, preset, onApproval };
    return withOptions({ ...now, limits, permissions }, { ...options, budget: undefined });
  }
  const newRoles = now.roles.filter(({ name }) => !setup.roles.some((role) => role.name === name));
  const aliases = { ...now.models.aliases, ...setup.models.aliases };
  const roles = [...setup.roles, ...newRoles];
  return withOptions({ ...setup, roles, mcpServers: now.mcpServers, models: { ...now.models, aliases } }, options);
}
