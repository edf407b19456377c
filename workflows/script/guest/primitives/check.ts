import { isTextList } from "../../../../protocol/json.js";
import type { CheckOptions, CheckPolicy, CheckResult, JobCall, JobResult } from "../../../../protocol/work/calls.js";
import { requestOrThrow, type ScriptContext } from "../calls.js";
import { readJob, requestJob } from "./job.js";
import { Options, requireText } from "./options.js";

export interface PinnedCheck {
  run(options?: unknown): Promise<JobResult>;
}

export function readPolicy(options: Options): CheckPolicy {
  const fits = (value: unknown): value is boolean | string[] => typeof value === "boolean" || isTextList(value);
  return {
    changeTests: options.read("changeTests", "true, or a list of paths and globs", fits),
    protect: options.list("protect"),
  };
}

/** Records what the check consists of now, so that a later pass counts only against that. */
export async function pin(context: ScriptContext, call: JobCall): Promise<PinnedCheck> {
  const { command, cwd, worktree, env, policy } = call;
  const pinned = (await requestOrThrow(`pinCheck ${command}`, {
    kind: "pin",
    command,
    cwd,
    worktree,
    env,
    protect: policy?.protect,
  })) as string;
  async function run(given?: unknown): Promise<JobResult> {
    const options = new Options("run", given);
    const label = options.displayText("label") ?? command;
    const shown = { phase: options.displayText("phase") ?? context.phase, timeoutMs: options.timeout(), rerun: true };
    const launch = (name: string, tests: CheckOptions["tests"]): Promise<CheckResult> =>
      requestJob(call, { ...shown, label: name, check: { pinned, tests } });
    const { hasNewTests, ...result } = await launch(label, "original");
    return result.ok && hasNewTests ? launch(`${label}, with the new tests`, "current") : result;
  }
  return { run };
}

export function pinCheck(context: ScriptContext, command: unknown, given: unknown): Promise<PinnedCheck> {
  const options = new Options("pinCheck", given);
  const call = readJob(requireText("pinCheck", "command", command), options);
  return pin(context, { ...call, policy: { ...readPolicy(options), items: options.list("items") } });
}
