// The package's `stepflow/testing`.

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { enableInterpreter } from "../engine/bundle.js";
import { checkArgs } from "../project/scripts/args.js";
import { loadScript } from "../project/scripts/saved.js";
import { isFolder } from "../project/system/files.js";
import { UsageError } from "../protocol/errors.js";
import { tryParseJson } from "../protocol/json.js";
import { checkAnswers } from "../protocol/rehearsal/answers.js";
import { DEFAULT_MAX_AGENTS } from "../protocol/runs/run.js";
import { DIALECTS } from "../protocol/setup/script.js";
import { TestDriver } from "./driver.js";
import type { TestOptions, TestRun } from "./types.js";

export type { TestAnswers, TestCall, TestOptions, TestRun } from "./types.js";

const OPTIONS: (keyof TestOptions)[] = ["args", "answers", "cwd", "dialect", "maxAgents"];

function checkOptions(options: TestOptions): void {
  const { answers = {}, cwd = ".", dialect, maxAgents = 1 } = options;
  const unknown = Object.keys(options).find((name) => !OPTIONS.some((known) => known === name));
  if (unknown) throw new UsageError(`There is no option "${unknown}". The options are ${OPTIONS.join(", ")}.`);
  if (typeof cwd !== "string" || !isFolder(cwd)) throw new UsageError("The option cwd must be a folder that exists.");
  if (dialect !== undefined && !DIALECTS.includes(dialect))
    throw new UsageError(`The option dialect must be one of ${DIALECTS.join(", ")}.`);
  if (!Number.isInteger(maxAgents) || maxAgents < 1)
    throw new UsageError("The option maxAgents must be a whole number above 0.");
  checkAnswers(answers, { allowsFunctions: true });
}

function fileOrNameOf(script: string | { href: string }): string {
  const text = typeof script === "string" ? script : (script as { href?: unknown } | undefined)?.href;
  if (typeof text !== "string")
    throw new UsageError("The first argument must be the script: its path, its file URL or its saved name.");
  return text.startsWith("file://") ? fileURLToPath(text) : text;
}

/**
 * Runs a script in the real interpreter, with no engine, no model and no command. `script` is its path, its file URL or
 * its saved name. A script that fails gives the status `failed`. It rejects only for a script that cannot be loaded, for
 * bad options or args, and with what an answer's function throws.
 */
export async function testWorkflow<Result = unknown>(
  script: string | { href: string },
  options: TestOptions = {},
): Promise<TestRun<Result>> {
  checkOptions(options);
  const { answers = {}, dialect, maxAgents = DEFAULT_MAX_AGENTS } = options;
  const cwd = resolve(options.cwd ?? ".");
  const { script: loaded } = await loadScript({ cwd }, fileOrNameOf(script));
  const warnings: string[] = [];
  const given = { args: tryParseJson(JSON.stringify(options.args)) };
  const args = await checkArgs(loaded, given, ({ text }) => warnings.push(text));
  enableInterpreter();
  const driver = new TestDriver({
    script: { ...loaded, dialect: dialect ?? loaded.dialect },
    args,
    answers,
    cwd,
    warnings,
    maxAgents,
  });
  return (await driver.run()) as TestRun<Result>;
}
