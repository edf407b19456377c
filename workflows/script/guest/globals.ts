import { asJson, isRecord, type Json } from "../../../protocol/json.js";
import type { CompiledScript } from "../../../protocol/setup/script.js";
import { PHASE_TAKES_NO_CALLBACK } from "../../../protocol/setup/script-api.js";
import type { Listing, ScriptCall } from "../../../protocol/work/calls.js";
import type { Start } from "../messages.js";
import { send } from "./bridge.js";
import { requestOrThrow, type ScriptContext, spent } from "./calls.js";
import { recordFailure, show } from "./errors.js";
import { execute } from "./execute.js";
import { agent } from "./primitives/agent.js";
import { ask } from "./primitives/ask.js";
import { pinCheck } from "./primitives/check.js";
import { parallel, pipeline } from "./primitives/fan-out.js";
import { finding } from "./primitives/finding.js";
import { iterate } from "./primitives/iterate.js";
import { job } from "./primitives/job.js";
import { requireText } from "./primitives/options.js";
import { prove } from "./primitives/proof.js";
import { testCommand } from "./primitives/test-command.js";
import { clearTimeout, setTimeout, sleep } from "./primitives/timers.js";
import { worktree } from "./primitives/worktree.js";

const CONSOLE_METHODS = ["log", "info", "warn", "error", "debug", "trace", "dir", "table", "group", "groupEnd"];

function log(...parts: unknown[]): void {
  send({ type: "event", event: { type: "log", text: parts.map(show).join(" ") } });
}

function phase(context: ScriptContext, title: unknown, callback: unknown): void {
  if (typeof callback === "function") throw new TypeError(PHASE_TAKES_NO_CALLBACK);
  if (typeof title !== "string") throw new TypeError(`phase() takes a title, as text, but was given ${show(title)}.`);
  context.phase = title;
  send({ type: "event", event: { type: "phase", title } });
}

function targetOf(given: unknown): ScriptCall["target"] {
  const { name, scriptPath } = isRecord(given) ? given : { name: given, scriptPath: undefined };
  if (typeof scriptPath === "string") return { scriptPath };
  if (typeof name === "string") return { name };
  throw new TypeError(`workflow() takes a saved script's name or { scriptPath }, but was given ${show(given)}.`);
}

async function workflow(parent: ScriptContext, start: Start, given: unknown, args: unknown): Promise<unknown> {
  const { path, dialect } = parent.script;
  const label = `workflow ${show(given)}`;
  const copy = args === undefined ? undefined : (asJson(args) as Json);
  // The result has the args with the defaults of `meta.args` filled in, unless an older version journaled it.
  const { args: checked = copy, ...script } = (await requestOrThrow(label, {
    kind: "script",
    target: targetOf(given),
    from: { path, dialect },
    args: copy,
  })) as CompiledScript & { args?: Json };
  try {
    return await runScript({ ...start, script, args: checked }, parent);
  } catch (error) {
    recordFailure(label, error);
    throw error;
  }
}

async function listFiles(given: unknown = "."): Promise<Listing["files"]> {
  const path = requireText("listFiles", "folder", given);
  return ((await requestOrThrow(`listFiles ${path}`, { kind: "listing", path })) as Listing).files;
}

function refuseNesting(): never {
  throw new Error("workflow() goes one level deep: a script that workflow() runs cannot call it again.");
}

/** Each script gets primitives of its own, which know its phase and dialect. */
export function runScript(start: Start, parent?: ScriptContext): Promise<unknown> {
  const { script, args, tokenBudget: total } = start;
  const context = { script, phase: parent?.phase };
  const globals = {
    args,
    log,
    console: Object.fromEntries(CONSOLE_METHODS.map((method) => [method, log])),
    budget: { total, spent, remaining: () => Math.max(0, (total ?? Infinity) - spent()) },
    phase: (title: unknown, callback: unknown) => phase(context, title, callback),
    agent: (prompt: unknown, options: unknown) => agent(context, prompt, options),
    job: (command: unknown, options: unknown) => job(context, command, options),
    ask: (question: unknown, options: unknown) => ask(context, question, options),
    listFiles,
    finding: (claim: unknown) => finding(context, claim),
    prove: (proof: unknown, options: unknown) => prove(context, proof, options),
    testCommand: (command: unknown, options: unknown) => testCommand(context, command, options),
    pinCheck: (command: unknown, options: unknown) => pinCheck(context, command, options),
    parallel,
    pipeline: (items: unknown, ...stages: unknown[]) => pipeline(script.dialect, items, stages),
    iterate: (options: unknown) => iterate(context, options),
    worktree: (name: unknown, options: unknown) => worktree(context, name, options),
    workflow: parent
      ? refuseNesting
      : (target: unknown, childArgs: unknown) => workflow(context, start, target, childArgs),
    sleep,
    setTimeout,
    clearTimeout,
  };
  if (!parent) Object.assign(globalThis, globals);
  return execute(script, globals);
}
