import { spawnSync } from "node:child_process";
import { findCli, howToInstall } from "../../agents/clis.js";
import { setUpModels } from "../../agents/providers.js";
import { loadRoles } from "../../agents/roles.js";
import { ensureEngine } from "../../engine/engine.js";
import { checkNamespace } from "../../engine/requests.js";
import { loadEngineSettings } from "../../engine/settings.js";
import { serverHooks } from "../../host/client.js";
import { type Config, loadConfig } from "../../project/config/config.js";
import { argvOf } from "../../project/config/programs.js";
import { projectRoot } from "../../project/paths.js";
import { loadPlugins } from "../../project/plugins/load.js";
import { listSavedScripts } from "../../project/scripts/saved.js";
import { canOverlay, findBubblewrap, NO_OVERLAY } from "../../project/system/bubblewrap.js";
import { onPath } from "../../project/system/programs.js";
import { Git } from "../../project/workspace/git.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import { resolveModel } from "../../protocol/setup/model-names.js";
import { HOW_TO_SET_A_MODEL } from "../../protocol/setup/models.js";
import { rolesIn } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import { plural } from "../../protocol/text.js";
import { loadUserSetup, problemTexts } from "../user-setup.js";
import type { Diagnosis } from "./diagnosis.js";
import { checkReceivers } from "./notify.js";
import { checkProvider } from "./provider.js";
import { checkRemoteRoles } from "./remote-agents.js";

export interface DoctorOptions {
  model?: string;
  /** Also make a few paid calls to the model. */
  live?: boolean;
  /** Also send a trial to each receiver of notifications. */
  notify?: boolean;
}

type Check = (cwd: string, notify: Notify, options: DoctorOptions) => Diagnosis | Promise<Diagnosis>;

function diagnosisFor(warnings: string[], fine: string): Diagnosis {
  return warnings.length > 0 ? { status: "warning", text: warnings.join("\n") } : { status: "ok", text: fine };
}

const checkEngine: Check = async (_cwd, notify) => {
  const { settings, warnings } = loadEngineSettings();
  const address = await ensureEngine(settings, serverHooks(notify));
  const isEmbedded = settings.address === null;
  await checkNamespace(settings, address).catch((error: unknown) => {
    const fix = isEmbedded
      ? "Run `stepflow engine stop`, and try again."
      : "Check TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and the TEMPORAL_TLS variables.";
    throw new UsageError(
      `Cannot use the namespace "${settings.namespace}" at ${address} (${messageOf(error)}). ${fix}`,
    );
  });
  return diagnosisFor(
    warnings,
    `${isEmbedded ? "The embedded Temporal server" : "The Temporal cluster"} answers at ${address}`,
  );
};

const checkConfig: Check = (cwd) => {
  const { configWarnings, problems } = loadUserSetup({ cwd });
  const warnings = [...configWarnings, ...problemTexts(problems)];
  const diagnosis = diagnosisFor(warnings, "Every setting is valid");
  return problems.some(({ severity }) => severity === "error") ? { ...diagnosis, status: "error" } : diagnosis;
};

const checkSandbox: Check = (cwd) => {
  const { mode } = loadConfig(cwd).config.sandbox;
  const { program, problem } = findBubblewrap();
  if (program === undefined) return { status: mode === "strict" ? "error" : "warning", text: problem };
  return diagnosisFor(
    canOverlay(program, projectRoot(cwd)) ? [] : [NO_OVERLAY],
    `${program} works, and the mode is ${mode}`,
  );
};

function checkCli(config: Config, name: string): Diagnosis {
  const cli = findCli(config, name);
  const [program = ""] = argvOf(cli);
  if (!onPath(program)) throw new UsageError(`acp/${name}: there is no program ${program}. ${howToInstall(name, cli)}`);
  return {
    status: "ok",
    text: `acp/${name}: its program is there. To try its login: stepflow doctor --live`,
  };
}

function rolesOf(cwd: string): Role[] {
  return rolesIn(loadRoles(cwd, loadPlugins({ cwd })).roles);
}

const checkModel: Check = (cwd, _notify, { model }) => {
  const { config } = loadConfig(cwd);
  const { choice } = resolveModel(setUpModels(config, process.env, model));
  if (choice) return "cli" in choice ? checkCli(config, choice.cli) : checkProvider(choice);
  if (rolesOf(cwd).some(({ remote }) => remote))
    return { status: "warning", text: `No model is set up, so only remote agents can work. ${HOW_TO_SET_A_MODEL}` };
  return { status: "error", text: `No model is set up, so only jobs and rehearsals can run. ${HOW_TO_SET_A_MODEL}` };
};

const checkGit: Check = async (cwd) => {
  const git = new Git(cwd);
  const version = await git.try("--version");
  if (version === undefined) throw new UsageError("git is not on PATH, and worktrees need it. Install git.");
  const lacks = (what: string, fix: string): Diagnosis =>
    diagnosisFor([`${what}, so worktrees cannot be used. ${fix}`], "");
  const root = await git.run("rev-parse", "--show-toplevel").catch((error: unknown) => ({ said: messageOf(error) }));
  if (typeof root !== "string") {
    const isNone = /not a git repository/i.test(root.said);
    return isNone
      ? lacks("This folder is in no repository", "Run `git init`, and commit.")
      : diagnosisFor([root.said], "");
  }
  if (!(await git.commitOf("HEAD"))) return lacks("The repository has no commit", "Make one.");
  return { status: "ok", text: `${version}, in ${root.trimEnd()}` };
};

const checkShell: Check = () =>
  spawnSync("bash", ["-c", "true"]).status === 0
    ? { status: "ok", text: "bash runs" }
    : { status: "error", text: "bash is not on PATH, and every command runs in it. Install bash." };

const checkSavedFiles: Check = (cwd) => {
  const { roles, problems: skipped } = loadRoles(cwd, loadPlugins({ cwd }));
  const { scripts, problems: broken } = listSavedScripts({ cwd });
  const problems = [...skipped, ...broken];
  return diagnosisFor(
    problems.length > 0 ? [...problems, "Mend them, and confirm it with: stepflow check"] : [],
    `${plural(scripts.size, "saved script")} and ${plural(rolesIn(roles).length, "role")} load`,
  );
};

const CHECKS = {
  engine: checkEngine,
  config: checkConfig,
  model: checkModel,
  git: checkGit,
  shell: checkShell,
  files: checkSavedFiles,
  sandbox: checkSandbox,
};

const REQUIRED_FOR_LIVE = ["engine", "config", "model"];

/** Checks everything that a run needs. It starts the embedded engine, and calls a model only with `live`. */
export async function* runChecks(
  cwd: string,
  notify: Notify,
  options: DoctorOptions,
): AsyncGenerator<Diagnosis & { name: string }> {
  const errors = new Map<string, string>();
  const failed = new Set<string>();
  for (const [name, check] of Object.entries(CHECKS)) {
    let diagnosis: Diagnosis;
    try {
      diagnosis = await check(cwd, notify, options);
    } catch (error) {
      const text = messageOf(error);
      const first = errors.get(text);
      errors.set(text, first ?? name);
      diagnosis = { status: "error", text: first ? `It cannot be checked until the ${first} is mended.` : text };
    }
    if (diagnosis.status === "error") failed.add(name);
    yield { name, ...diagnosis };
  }
  if (!failed.has("config"))
    for (const diagnosis of await checkRemoteRoles(rolesOf(cwd))) yield { name: "remote", ...diagnosis };
  const receivers = await checkReceivers(cwd, options.notify === true).catch((error: unknown): Diagnosis[] =>
    // The check of the config has reported a bad setting.
    errors.has(messageOf(error)) ? [] : [{ status: "error", text: messageOf(error) }],
  );
  for (const diagnosis of receivers) yield { name: "notify", ...diagnosis };
  if (!options.live) return;
  const blocker = REQUIRED_FOR_LIVE.find((name) => failed.has(name));
  if (blocker) yield { name: "live", status: "error", text: `No call is made until the ${blocker} is mended.` };
  else yield* await (await import("./live.js")).runLiveChecks(cwd, options.model);
}
