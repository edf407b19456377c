import * as z from "zod";
import { concurrencySchema } from "../../project/config/config.js";
import { oneOf, text, trueOrFalse, wholeNumber } from "../../project/config/settings-file.js";
import { isFolder } from "../../project/system/files.js";
import { UsageError } from "../../protocol/errors.js";
import { SEVERITIES } from "../../protocol/findings/finding.js";
import type { CostOptions, RunOptions } from "../../protocol/runs/options.js";
import type { Setup } from "../../protocol/runs/run.js";
import {
  APPROVAL_POLICIES,
  DEFAULT_SANDBOX,
  PERMISSION_PRESETS,
  SANDBOX_MODES,
} from "../../protocol/setup/permissions.js";
import { DIALECTS } from "../../protocol/setup/script.js";
import { parseBudget } from "../../protocol/work/budget.js";

const flag = trueOrFalse.optional();

/** The options that sessions have too. */
const SHARED_OPTIONS = {
  model: z.string().optional(),
  concurrency: concurrencySchema.optional(),
  maxAgents: wholeNumber(1, 1_000_000).optional(),
  budget: z.unknown().optional(),
  permissions: oneOf(PERMISSION_PRESETS).optional(),
  onApproval: oneOf(APPROVAL_POLICIES).optional(),
  sandbox: oneOf(SANDBOX_MODES).optional(),
  pluginDir: z.array(z.string(), { error: "must be a list of folders" }).optional(),
};

const optionsSchema = z.object({
  reuse: flag,
  fresh: flag,
  economy: flag,
  unattended: flag,
  failOn: oneOf(SEVERITIES).optional(),
  sarif: text.optional(),
  baseline: text.optional(),
  timeout: text.optional(),
  ...SHARED_OPTIONS,
  dialect: oneOf(DIALECTS).optional(),
});

export const PROJECT_OPTIONS = {
  cwd: z.string({ error: "must be a folder" }).refine(isFolder, { error: "must be a folder that exists" }).optional(),
  onNotice: z.function().optional(),
};

/**
 * Validates a library call's options against `shape`, and accepts the names in `checkedLater` as they are. Others are
 * rejected: a misspelt `rehearse` would start a real run.
 */
export function checkKnownOptions(options: unknown, shape: z.ZodRawShape, checkedLater: string[] = []): void {
  const known = [...Object.keys(shape), ...checkedLater];
  if (typeof options !== "object" || options === null)
    throw new UsageError(`The options must be an object, with any of ${known.join(", ")}.`);
  // Only the CLI gives `argsText`.
  const unknown = Object.keys(options).find((name) => !known.includes(name) && name !== "argsText");
  if (unknown) throw new UsageError(`There is no option "${unknown}". The options are ${known.join(", ")}.`);
  const [issue] = z.object(shape).safeParse(options).error?.issues ?? [];
  if (issue) throw new UsageError(`The option ${issue.path.join(".")}: ${issue.message}.`);
}

/** Validates the arguments of a library call that starts or resumes a run. {@link checkOptions} does the rest. */
export function checkCall(subject: unknown, options: object, own: z.ZodRawShape): void {
  if (typeof subject !== "string") throw new UsageError("The first argument must be text: the script, or the run.");
  checkKnownOptions(options, { ...own, ...PROJECT_OPTIONS }, Object.keys(optionsSchema.shape));
}

export function checkSessionOptions(options: RunOptions): void {
  checkKnownOptions(options, PROJECT_OPTIONS, Object.keys(SHARED_OPTIONS));
}

/** Validates the options, and returns whether any of them would change a run's setup. */
export function checkOptions(options: RunOptions & CostOptions): boolean {
  if (options.fresh && options.reuse === false)
    throw new UsageError("--fresh refills the store, and --no-reuse leaves it alone. Give one of them.");
  const { data, error } = optionsSchema.safeParse(options);
  if (options.budget !== undefined) parseBudget(options.budget);
  if (data) return Object.values(data).some((value) => value !== undefined);
  const [issue] = error.issues;
  const name = String(issue?.path[0]).replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  throw new UsageError(`--${name} ${issue?.message}.`);
}

export function withCostOptions(setup: Setup, { reuse, fresh, economy = setup.economy }: CostOptions): Setup {
  return { ...setup, economy, reuse: fresh ? "fresh" : reuse === undefined ? setup.reuse : reuse ? "on" : "off" };
}

export function withOptions(setup: Setup, options: RunOptions): Setup {
  const { limits, permissions } = setup;
  const { sandbox = DEFAULT_SANDBOX } = permissions;
  const {
    concurrency = limits.concurrency,
    maxAgents = limits.maxAgents,
    onApproval = permissions.onApproval,
  } = options;
  return {
    ...setup,
    limits: {
      ...limits,
      concurrency,
      maxAgents,
      budget: options.budget === undefined ? limits.budget : parseBudget(options.budget),
    },
    permissions: {
      ...permissions,
      preset: options.permissions ?? permissions.preset,
      onApproval,
      sandbox: { ...sandbox, mode: options.sandbox ?? sandbox.mode },
    },
  };
}
