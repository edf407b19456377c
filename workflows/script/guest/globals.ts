import type { ScriptCall } from "../../../protocol/calls.js";
import { isRecord, type Json } from "../../../protocol/json.js";
import type { CompiledScript } from "../../../protocol/script.js";
import { agent, type ScriptContext } from "./agent.js";
import { request, spent } from "./calls.js";
import { recordFailure, show } from "./errors.js";
import { parallel, pipeline } from "./fan-out.js";
import { evaluate, send } from "./host.js";

const CONSOLE_METHODS = ["log", "info", "warn", "error", "debug", "trace", "dir", "table", "group", "groupEnd"];

function log(...parts: unknown[]): void {
  send({ type: "event", event: { type: "log", text: parts.map(show).join(" ") } });
}

function phase(context: ScriptContext, title: unknown, callback: unknown): void {
  if (typeof callback === "function") {
    throw new TypeError("phase() takes no callback. Call phase(title), then write the phase's steps after it.");
  }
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

async function workflow(parent: ScriptContext, given: unknown, args: unknown): Promise<unknown> {
  const { path, dialect } = parent.script;
  const copy = args === undefined ? undefined : (JSON.parse(JSON.stringify(args)) as Json);
  const answer = await request({ kind: "script", target: targetOf(given), from: { path, dialect }, args: copy });
  try {
    if (answer.failure) throw answer.error;
    return await runScript({ script: answer.value as CompiledScript, phase: parent.phase }, copy, true);
  } catch (error) {
    recordFailure(`workflow ${show(given)}`, error);
    throw error;
  }
}

function refuseNesting(): never {
  throw new Error("workflow() goes one level deep: a script that workflow() runs cannot call it again.");
}

/** Each script gets primitives of its own, which know its phase and dialect. */
export function runScript(context: ScriptContext, args: Json | undefined, isChild: boolean): Promise<unknown> {
  const { script } = context;
  const globals = {
    args,
    log,
    console: Object.fromEntries(CONSOLE_METHODS.map((method) => [method, log])),
    budget: { total: null, spent, remaining: () => Infinity },
    phase: (title: unknown, callback: unknown) => phase(context, title, callback),
    agent: (prompt: unknown, options: unknown) => agent(context, prompt, options),
    parallel,
    pipeline: (items: unknown, ...stages: unknown[]) => pipeline(script.dialect, items, stages),
    workflow: isChild ? refuseNesting : (target: unknown, childArgs: unknown) => workflow(context, target, childArgs),
  };
  if (!isChild) Object.assign(globalThis, globals);
  // The script's own function is the inner one, so that it may declare any of these names itself.
  const code = `({ ${Object.keys(globals).join(", ")} }) => async () => {\n${script.code}\n}`;
  return (evaluate(code, script.file) as (given: typeof globals) => () => Promise<unknown>)(globals)();
}
