import { isRecord } from "../../../../protocol/json.js";
import type { CallOptions, JobCall, JobResult } from "../../../../protocol/work/calls.js";
import { request, type ScriptContext, valueOrThrow } from "../calls.js";
import { Options, requireText } from "./options.js";
import { worktreeAt } from "./worktree.js";

function environmentOf(options: Options): JobCall["env"] {
  const isVariable = ([name, value]: [string, unknown]): boolean =>
    /^[A-Za-z_]\w*$/.test(name) && ["string", "number", "boolean"].includes(typeof value);
  const env = options.read(
    "env",
    "an object of variables' names and their values",
    (value): value is Record<string, string | number | boolean> =>
      isRecord(value) && Object.entries(value).every(isVariable),
  );
  return env && Object.fromEntries(Object.entries(env).map(([name, value]) => [name, String(value)]));
}

export function readJob(command: string, options: Options): JobCall {
  return {
    kind: "job",
    command,
    cwd: options.text("cwd"),
    env: environmentOf(options),
    worktree: options.worktree() ?? worktreeAt(options.text("cwd")),
  };
}

/**
 * A job that is denied, lost, skipped or timed out counts as a failure of the run, but returns a result to the script.
 */
export function requestJob(call: JobCall, options: CallOptions): Promise<JobResult> {
  return request(call, options).then((answer) => {
    const { value, failure } = answer;
    // Only the given answer of a rehearsal or a test can fail to fit.
    if (failure?.cause === "schema") valueOrThrow(answer);
    const result = (value ?? { ok: false, exitCode: null, output: "", logPath: null }) as JobResult;
    return failure ? { ...result, error: failure.error.message } : result;
  });
}

export function job(context: ScriptContext, command: unknown, given: unknown): Promise<JobResult> {
  const text = requireText("job", "command", command);
  const options = new Options("job", given);
  return requestJob(readJob(text, options), {
    label: options.displayText("label"),
    phase: options.displayText("phase") ?? context.phase,
    timeoutMs: options.timeout(),
    rerun: options.flag("rerun"),
  });
}
