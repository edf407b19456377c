import { z } from "zod";
import { concurrencySchema } from "../project/config/config.js";
import { oneOf, wholeNumber } from "../project/config/settings-file.js";
import { UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import { PERMISSION_PRESETS, type PermissionPreset } from "../protocol/permissions.js";
import type { RunSetup } from "../protocol/run.js";
import { DIALECTS } from "../protocol/script.js";

/** What can be set when a run starts, and changed when it is resumed. */
export interface RunOptions {
  /** Default: the process's working directory. */
  cwd?: string;
  /** `provider/id`, or an alias under `[models]`. */
  model?: string;
  concurrency?: number;
  maxAgents?: number;
  permissions?: PermissionPreset;
  /** Told of warnings and progress before the run has started. */
  onNotice?: Notify;
}

const optionsSchema = z.object({
  concurrency: concurrencySchema.optional(),
  maxAgents: wholeNumber(1, 1_000_000).optional(),
  permissions: oneOf(PERMISSION_PRESETS).optional(),
  dialect: oneOf(DIALECTS).optional(),
});

export function checkOptions(options: RunOptions): void {
  const [issue] = optionsSchema.safeParse(options).error?.issues ?? [];
  if (!issue) return;
  const flag = String(issue.path[0]).replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  throw new UsageError(`--${flag} ${issue.message}.`);
}

export function withOptions(setup: RunSetup, { concurrency, maxAgents, permissions }: RunOptions): RunSetup {
  return {
    ...setup,
    limits: { concurrency: concurrency ?? setup.limits.concurrency, maxAgents: maxAgents ?? setup.limits.maxAgents },
    permissions: { ...setup.permissions, preset: permissions ?? setup.permissions.preset },
  };
}
