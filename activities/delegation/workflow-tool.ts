import { readFileSync } from "node:fs";
import { z } from "zod";
import { concurrencySchema } from "../../project/config/config.js";
import { checkResumable, revise } from "../../project/control/revise.js";
import { packagePath } from "../../project/paths.js";
import { findRun } from "../../project/records/catalog.js";
import { createRun, newFolder } from "../../project/records/create.js";
import { readProgress, readReport } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { LoadedScript } from "../../project/scripts/saved.js";
import { Git } from "../../project/workspace/git.js";
import { digest } from "../../protocol/digest.js";
import { isRecord, type Json, tryParseJson } from "../../protocol/json.js";
import type { Limits, RunSetup } from "../../protocol/runs/run.js";
import type { Step } from "../../protocol/sessions/channels.js";
import { asData } from "../../protocol/sessions/markup.js";
import type { Role } from "../../protocol/setup/roles.js";
import { escapeRegExp, excerpt, headline, plural } from "../../protocol/text.js";
import { parseBudget, restOfBudget } from "../../protocol/work/budget.js";
import { NO_USAGE, sumUsage, tokensOf, type Usage, usageSince } from "../../protocol/work/usage.js";
import { defineTool, type ToolContext } from "../tools/tool.js";
import { findOwn, keyOf, logIfUnauthorized, newChannelId, submit } from "./request.js";
import { confirmDelegation, confirmProjectRoles } from "./subagent.js";

const FAILURES_SHOWN = 20;

const parameters = z.object({
  script: z.string().describe("The script's source.").optional(),
  scriptPath: z.string().describe("A script file, relative to the working directory.").optional(),
  name: z.string().describe("A saved or bundled script.").optional(),
  args: z.unknown().describe("Any JSON. The script's `args`.").optional(),
  resumeFromRunId: z.string().describe("Goes on with this run, and reuses its finished calls.").optional(),
  budget: z
    .union([z.number(), z.string()])
    .describe("Tokens, or text such as 500k or $5. Set it only if the user has named one.")
    .optional(),
  maxConcurrency: concurrencySchema.describe("Agents that work at once. Set it only if the user asks.").optional(),
});
type Input = z.infer<typeof parameters>;

async function load(
  { script, scriptPath, name }: Input,
  { run, guard }: ToolContext,
): Promise<LoadedScript | undefined> {
  if ([script, scriptPath, name].filter(Boolean).length > 1)
    throw new Error("Give only one of script, scriptPath and name.");
  const { loadSavedScript, loadScriptFile, loadScriptText } = await import("../../project/scripts/saved.js");
  if (script) return loadScriptText(run.cwd, script);
  if (scriptPath) return loadScriptFile(run.cwd, guard.checkRead(scriptPath));
  return name ? loadSavedScript(run.cwd, name) : undefined;
}

/** Some models send an object as its JSON text. */
function argsOf({ args }: Input): Json | undefined {
  const parsed = typeof args === "string" ? tryParseJson(args) : undefined;
  return isRecord(parsed) || Array.isArray(parsed) ? parsed : (args as Json | undefined);
}

/** The session's limits, with the smaller of the model's budget and what is left of the turn's. */
function limitsOf(input: Input, { run }: ToolContext, spentByRun: Usage): Limits {
  const { limits } = run.setup;
  const { turn } = run.writer.state;
  const own = input.budget ? parseBudget(input.budget, "budget") : undefined;
  const spentByTurn = (before: Usage): Usage =>
    usageSince(before, sumUsage(readProgress(run.folder).spending.values()));
  const rest = turn?.budget && restOfBudget(turn.budget, { turn: spentByTurn(turn.spentBefore), run: spentByRun });
  const budget = own && (!rest || (own.unit === rest.unit && own.amount < rest.amount)) ? own : rest;
  return { ...limits, budget, concurrency: input.maxConcurrency ?? limits.concurrency };
}

/** In a project that is not trusted, a run gets only those of its roles that the script names and a person has confirmed. */
function rolesFor(context: ToolContext, { script, args }: Pick<RunSetup, "script" | "args">): Role[] {
  const { roles, delegation } = context.run.setup;
  const text = script.code + JSON.stringify(args);
  const isNamed = ({ name }: Role): boolean => new RegExp(`["'\`:]${escapeRegExp(name)}["'\`]`, "i").test(text);
  const given = roles.filter((role) => delegation.isProjectTrusted || role.source !== "project" || isNamed(role));
  confirmProjectRoles(context, given);
  confirmDelegation(context);
  return given;
}

async function start(input: Input, context: ToolContext, { script, source }: LoadedScript): Promise<RunFolder> {
  const { setup, folder: session, cwd } = context.run;
  const work = { script, args: argsOf(input) };
  const own = { limits: limitsOf(input, context, NO_USAGE), roles: rolesFor(context, work) };
  const folder = newFolder(cwd, "run", script.name, digest(`${session.runId}/${keyOf(context)}`, 8));
  const baseCommit = await new Git(cwd).commitOf("HEAD");
  await createRun(folder, {
    setup: { ...setup, ...work, ...own, baseCommit },
    source,
    rehearsal: false,
    session: session.runId,
  });
  return folder;
}

/** The run goes on under the session's permissions, so that a model cannot borrow those of a run that the user started. */
async function resume(
  reference: string,
  input: Input,
  context: ToolContext,
  edited?: LoadedScript,
): Promise<RunFolder> {
  const { setup: ours, folder: session, cwd } = context.run;
  const folder = findRun(cwd, reference);
  if (folder.manifest().rehearsal) throw new Error(`${folder.runId} is a rehearsal. Start a new run.`);
  checkResumable(folder);
  const before = folder.runSetup();
  const script = edited ? { ...edited.script, dialect: before.script.dialect } : before.script;
  const work = { script, args: argsOf(input) ?? before.args };
  const setup: RunSetup = {
    ...before,
    ...work,
    limits: limitsOf(input, context, readReport(folder).usage),
    roles: rolesFor(context, work),
    permissions: ours.permissions,
    models: ours.models,
    fleet: ours.fleet,
  };
  const isRetry = edited !== undefined || input.args !== undefined;
  await revise(folder, { setup, edited, isRetry, areUrgent: true, session: session.runId }, () => undefined);
  return folder;
}

async function prepare(input: Input, context: ToolContext): Promise<RunFolder> {
  const loaded = await load(input, context);
  if (input.resumeFromRunId) return resume(input.resumeFromRunId, input, context, loaded);
  if (!loaded) throw new Error("Give one of script, scriptPath and name.");
  return start(input, context, loaded);
}

function reportText(folder: RunFolder, { end }: Step): string {
  const { runId, status, agents, usage, failures, branches } = readReport(folder);
  const failed = failures.slice(0, FAILURES_SHOWN).map(({ label, error }) => `- ${label}: ${headline(error, 500)}`);
  const counts = `${agents.completed} of ${plural(agents.total, "agent")} completed, ${plural(tokensOf(usage), "token")}`;
  const retry = `To retry what failed at no cost for what did not, call workflow with resumeFromRunId "${runId}", and a corrected script if it was at fault.`;
  return [
    `Run ${runId}: ${status}. ${counts}.`,
    ...(failed.length > 0 ? [`${plural(failures.length, "failure")}:`, asData(failed.join("\n")), retry] : []),
    ...(status === "stopped" ? ["A person has stopped it. Do not start it again unless they ask."] : []),
    ...branches.map(({ name, state }) => `Branch ${name}: ${state}`),
    ...(end?.result && status !== "stopped"
      ? [`Its result, all of which is in ${folder.file("result")}:`, asData(end.result)]
      : []),
  ].join("\n");
}

export const workflow = defineTool({
  get description() {
    return readFileSync(packagePath("agents", "prompts", "workflow-tool.md"), "utf8");
  },
  parameters,
  describe: ({ script, scriptPath, name, resumeFromRunId }) =>
    `run a workflow: ${script ? `\n${excerpt(script, 6000)}` : (scriptPath ?? name ?? resumeFromRunId)}`,
  async run(input, context) {
    const id = newChannelId(context, "workflow", "w");
    await submit(context, async () => {
      const folder = await prepare(input, context);
      await logIfUnauthorized(context, "workflow");
      const { runId, revision } = folder.manifest();
      const call = { kind: "run", runId, revision, spentBefore: readReport(folder).usage } as const;
      const steps = [{ task: id, label: runId, call }];
      return { kind: "open", channel: { id, parent: context.task.id, mode: "run", steps, isBackground: false } };
    });
    const { step } = findOwn(context, id, "the run's records");
    if (!step) throw new Error(`${id} is not a run.`);
    return reportText(context.run.folder.runBeside(step.label), step);
  },
});
