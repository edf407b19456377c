// A log's path holds the run's id, so an agent with reuse on is given the name of a variable in its place.
import { join, relative } from "node:path";
import { displayPath } from "../../project/paths.js";
import { escapeRegExp } from "../../protocol/text.js";
import type { Logs } from "../../protocol/work/transcript.js";
import type { TaskContext } from "../tasks/context.js";
import type { ToolContext } from "../tools/tool.js";

const REFERENCE = /^"?\$\{?(STEPFLOW_LOG_\w+)\}?"?$/;

/** The variable that a tool's `path` names, if it names one. */
export function logVariableIn(path = ""): string | undefined {
  return REFERENCE.exec(path)?.[1];
}

/** Replaces the paths of the run's logs in a prompt. */
export function withLogVariables({ run: { folder } }: TaskContext, text: string): { prompt: string; logs?: Logs } {
  const names = new Map<string, string>();
  const prompt = text.replace(new RegExp(`${escapeRegExp(folder.file("jobs"))}/[\\w.-]+/output\\.log`, "g"), (path) => {
    if (!names.has(path)) names.set(path, `STEPFLOW_LOG_${names.size + 1}`);
    return `$${names.get(path)}`;
  });
  const logs = [...names].map(([path, name]) => [name, relative(folder.path, path)] as const);
  return { prompt, logs: logs.length > 0 ? Object.fromEntries(logs) : undefined };
}

/** How the output of the current tool call should refer to its log, which is at `path`. */
export function nameLog({ run, task, transcript, position, effect }: ToolContext, path: string): string {
  if (!task.reuse) return path;
  const step = transcript.conversation.filter(({ kind }) => kind === "reply").length;
  const name = `STEPFLOW_LOG_${step}_${position.split("-")[1]}`;
  effect.logs = { [name]: relative(run.folder.path, path) };
  return `the file "$${name}"`;
}

/** The absolute paths of the logs that the agent has been told of, by variable. */
export function logVariables({ run, transcript }: TaskContext): Record<string, string> {
  const logs = transcript.conversation.flatMap((entry) =>
    Object.entries((entry.kind === "start" ? entry : entry.kind === "tool" ? entry.effect : undefined)?.logs ?? {}),
  );
  return Object.fromEntries(logs.map(([name, path]) => [name, join(run.folder.path, path)]));
}

/** Replaces the agent's variables in a text with their paths, for another agent, which does not have them. */
export function withLogPaths(context: TaskContext, text: string): string {
  const paths = logVariables(context);
  return text.replace(
    /\$(?:\{(STEPFLOW_LOG_\w+)\}|(STEPFLOW_LOG_\w+))/g,
    (reference, braced?: string, bare?: string) => paths[braced ?? bare ?? ""] ?? reference,
  );
}

/** Has a file reader read the log that its `path` names, if it names one, and keeps the log's path out of the output. */
export async function readThroughVariable(
  context: TaskContext,
  input: { path?: string },
  read: (input: object) => Promise<string>,
): Promise<string> {
  const name = logVariableIn(input.path);
  const real = name && logVariables(context)[name];
  if (!real) return read(input);
  const output = await read({ ...input, path: real });
  return [real, displayPath(context.workspace.cwd, real)].reduce(
    (text, form) => text.split(form).join(`$${name}`),
    output,
  );
}
