// Runs hooks as jobs, so that one which has finished is not run again after a crash.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { outputFrom } from "../../project/job-output.js";
import { JOB_VARIABLE, type JobFolder } from "../../project/jobs.js";
import { writeJson } from "../../project/system/files.js";
import { digest } from "../../protocol/digest.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { type Hook, type HookEvent, matcherOf } from "../../protocol/setup/hooks.js";
import { pluginVariables, withVariables } from "../../protocol/setup/plugins.js";
import { claudeNameOf } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import { formatDuration, headline, shellWord } from "../../protocol/text.js";
import { commandEnvironment, type JobEnd, runToEnd } from "../jobs/launch.js";
import { pluginOf } from "../run-context.js";
import { recordJob } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { combine, readVerdict, type Verdict } from "./verdict.js";

const MAX_OUTPUT_BYTES = 4 * 1024 * 1024;
/** Limits the launches of a hook that kills its own shell every time. */
const MAX_LOST = 3;

const PERMISSION_MODES = {
  "read-only": "plan",
  ask: "default",
  "approve-for-me": "acceptEdits",
  "full-access": "bypassPermissions",
};

export type HookContext = TaskContext & { role: Role };

/** The event's hooks whose matcher fits one of `names`. */
export function hooksFor({ run, role }: HookContext, event: HookEvent, names?: string[]): Hook[] {
  return [...(run.setup.hooks ?? []), ...(role.hooks ?? [])].filter(
    (hook) => hook.event === event && (!names || names.some(matcherOf(hook.matcher))),
  );
}

function idOf({ event, command, args, plugin }: Hook): string {
  return `${event}-${digest(JSON.stringify([command, args, plugin]), 8)}`;
}

function commandOf({ command, args }: Hook, variables: Record<string, string>): string {
  const streams = `exec <"$${JOB_VARIABLE}/input.json" 2>"$${JOB_VARIABLE}/stderr"`;
  if (args)
    return `${streams}\n${[command, ...args].map((word) => shellWord(withVariables(word, variables))).join(" ")}`;
  // The shell expands the variables, except in single quotes. So those that need no quoting are put in beforehand.
  const plain = Object.entries(variables).filter(([, value]) => shellWord(value) === value);
  return `${streams}\n${withVariables(command, Object.fromEntries(plain))}`;
}

async function launch(context: HookContext, hook: Hook, job: JobFolder, input: object): Promise<JobEnd> {
  const { run, workspace, control } = context;
  const plugin = pluginOf(run, hook);
  const variables = { CLAUDE_PROJECT_DIR: run.folder.projectRoot, ...pluginVariables(plugin) };
  if (job.state().kind === "new") {
    if (plugin) mkdirSync(plugin.data, { recursive: true });
    await writeJson(join(job.path, "input.json"), run.keyMask.json(input));
  }
  const command = { command: commandOf(hook, variables), cwd: workspace.cwd, timeoutMs: hook.timeoutMs };
  const environment = commandEnvironment(run, { ...workspace.env, ...variables });
  return recordJob(context, job, () => runToEnd(job, { ...command, ...environment }, control));
}

async function runHook(context: HookContext, hook: Hook, position: string, input: object): Promise<Verdict> {
  const { run, task } = context;
  const name = `The ${hook.event} hook \`${headline(hook.command, 80)}\``;
  for (let attempt = 0, lost = 0; lost < MAX_LOST; attempt++) {
    const job = run.folder.job(task.id, `${position}-${idOf(hook)}-${attempt}`);
    const end = await launch(context, hook, job, input);
    if (end.kind === "timed-out") {
      await run.writer.warn(`${name} timed out after ${formatDuration(hook.timeoutMs)}, and decided nothing.`);
      return {};
    }
    // A hook that was stopped or lost has not decided yet, so it runs again.
    if (end.kind !== "exited") {
      lost += end.kind === "lost" ? 1 : 0;
      continue;
    }
    const errors = join(job.path, "stderr");
    await run.keyMask.file(errors);
    const stderr = (await outputFrom({ outputPath: errors }, 0, MAX_OUTPUT_BYTES)).text;
    const verdict = readVerdict(hook.event, end.exitCode, (await outputFrom(job, 0, MAX_OUTPUT_BYTES)).text, stderr);
    if (verdict.hasFailed)
      await run.writer.warn(`${name} exited with ${end.exitCode}, and only 2 blocks. ${headline(stderr, 200)}`.trim());
    if (verdict.message) await run.writer.warn(`${name} says: ${verdict.message}`);
    return hook.isAsync ? { context: verdict.context } : verdict;
  }
  return { halt: `${name} was lost ${MAX_LOST} times, and left no exit code.` };
}

/** Runs the hooks at once. `position` identifies the occasion within the task, and `fields` are the event's own input. */
export async function runHooks(
  context: HookContext,
  hooks: Hook[],
  position: string,
  fields: object,
): Promise<Verdict> {
  const { run, task, role, workspace } = context;
  const input = {
    session_id: run.folder.runId,
    transcript_path: run.folder.transcriptPath(task.id),
    cwd: workspace.cwd,
    permission_mode: PERMISSION_MODES[run.setup.permissions.preset],
    hook_event_name: hooks[0]?.event,
    ...(task.id !== MAIN && { agent_id: task.id, agent_type: claudeNameOf(role) }),
    ...fields,
  };
  // A hook that several settings files have runs once.
  const distinct = [...new Map(hooks.map((hook) => [idOf(hook), hook])).values()];
  // Every hook must have stopped waiting before a suspension is passed on, or the next attempt could launch it twice.
  const settled = await Promise.allSettled(distinct.map((hook) => runHook(context, hook, position, input)));
  return combine(
    settled.map((result) => {
      if (result.status === "rejected") throw result.reason;
      return result.value;
    }),
  );
}
