import { hostname } from "node:os";
import { relative } from "node:path";
import { restrictRole, withMcpServers } from "../../agents/tool-names.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { resolveModel } from "../../protocol/setup/model-names.js";
import {
  CLI_CANNOT_COMPACT,
  type CliChoice,
  HOW_TO_SET_A_MODEL,
  type ModelChoice,
} from "../../protocol/setup/models.js";
import { findRole, noSuchRole, rolesIn } from "../../protocol/setup/role-names.js";
import { DEFAULT_ROLE, type RemoteAgent } from "../../protocol/setup/roles.js";
import { type AgentCall, DEFAULT_ATTEMPTS, failedWith } from "../../protocol/work/calls.js";
import { CliDriver } from "../acp/driver.js";
import { haltedBy, runStartHooks } from "../hooks/agent-hooks.js";
import { hookText } from "../hooks/tool-hooks.js";
import { ModelFailure } from "../models/failure.js";
import { guardFor } from "../permissions/approval.js";
import { RemoteDriver } from "../remote/driver.js";
import { remoteMisuse, warnOfRemoteGaps } from "../remote/limits.js";
import { withLogVariables } from "../reuse/log-variables.js";
import { preloadedSkills } from "../skills/text.js";
import { basisOf } from "../tasks/changes.js";
import type { OutcomeWithoutUsage, TaskContext } from "../tasks/context.js";
import { killCommands } from "../tasks/task.js";
import { Suspension } from "../tasks/task-control.js";
import type { Transcript } from "../tasks/transcript.js";
import { prepareWorkspace } from "../tasks/workspace.js";
import { type GrantedTools, grantTools } from "../tools/grant.js";
import { BuiltInDriver } from "./built-in.js";
import type { Agent, AgentDriver } from "./driver.js";
import { addFollowUp } from "./follow-up.js";
import { roleRefusal, warnOfGaps, withoutDeniedTools } from "./limits.js";
import { runCompaction, runLoop } from "./loop.js";
import { mainRole } from "./main-agent.js";
import { rehearseAgent } from "./rehearsal.js";
import { ANSWER_TOOL, AnswerSchema, schemaOf } from "./schema.js";
import { systemPrompt } from "./system-prompt.js";

const DEFAULT_MAX_STEPS = 200;

/** Lets an agent that failed or gave a partial answer in an earlier pass try again, keeping its steps so far. */
async function reopen(transcript: Transcript): Promise<void> {
  const end = transcript.last;
  if (end?.kind !== "end") return;
  const before = transcript.steps.findLast(({ kind }) => kind !== "end" && kind !== "spending");
  if (before?.kind === "queued") return;
  const isCutOff = before?.kind === "note" && before.reason === "continue";
  const hasAnswered = end.outcome.kind === "completed" || before?.kind === "reply" || isCutOff;
  if (!hasAnswered || transcript.nextToolCall()) return;
  const reason = end.outcome.kind === "failed" ? end.outcome.error : end.outcome.partial;
  const text = `${reason} You have another attempt: finish the task, and give your whole answer.`;
  await transcript.add({ kind: "note", reason: "retry", text });
}

/** Fails the agent if only its own request is at fault. Suspends it if the provider or the run's setup is. */
function handleModelFailure(
  { kind, message: error, details: { retryAfterMs } }: ModelFailure,
  { run: { folder }, transcript }: TaskContext,
): OutcomeWithoutUsage {
  const replies = transcript.entries.filter((entry) => entry.kind === "reply").length;
  if (kind === "rate-limit" || kind === "server-error" || kind === "quota")
    throw new Suspension({ reason: kind === "quota" ? kind : "rate-limit", error, retryAfterMs, replies });
  if (kind === "key") {
    const fleetAdvice = folder.fleet() ? ` Do so for \`stepflow worker\` on ${hostname()}, and start that again.` : "";
    throw new Suspension({ reason: "key", error: error + fleetAdvice });
  }
  // A session fails only this turn, since its next message may succeed.
  if (!folder.isSession && (kind === "unusable" || kind === "unknown-model" || kind === "unreachable"))
    throw new Suspension({ reason: "unusable", error });
  const advice =
    kind === "overflow" ? " The prompt is too long for the model: put its data in a file for the agent to read." : "";
  return failedWith("error", error + advice);
}

function openDriver(
  agent: Agent,
  performer: ModelChoice | CliChoice | RemoteAgent,
  grant: GrantedTools,
): AgentDriver | Promise<AgentDriver> {
  if ("endpoint" in performer) return new RemoteDriver(agent, performer);
  return "cli" in performer ? new CliDriver(agent, performer.cli) : BuiltInDriver.open(agent, performer, grant);
}

export async function runAgent(context: TaskContext<AgentCall>): Promise<OutcomeWithoutUsage> {
  const { run, task, transcript, workspace } = context;
  const { call } = task;
  const { models } = run.setup;

  const roles = rolesIn(run.setup.roles, call.delegated?.scope);
  const named = task.id === MAIN ? mainRole(run.setup) : findRole(roles, call.role);
  const found = named ?? (run.rehearsal ? findRole(roles, DEFAULT_ROLE) : undefined);
  // Scripts written for Claude Code look for the words in parentheses, and then fall back to another role.
  if (!found) return failedWith("invalid", `${noSuchRole(roles, call.role)} (agent type '${call.role}' not found)`);
  const role = withMcpServers(
    withoutDeniedTools(restrictRole(found, call), run.setup.permissions),
    run.setup.mcpServers,
  );
  const withRole = { ...context, role, guard: guardFor({ ...context, role }) };
  if (role.isolated && call.delegated)
    await run.writer.warn(`${role.path}: isolation holds only for a script's agents, so a subagent works in place.`);
  const schema = await schemaOf(task);
  if (schema && !(schema instanceof AnswerSchema)) return schema;
  const { remote } = role;
  const { choice, warning } = remote ? {} : resolveModel(models, call.model ?? role.model);
  for (const text of [...role.warnings, ...(warning ? [warning] : [])]) await run.writer.warn(text);

  const grant = grantTools(context, role, choice);
  const isCli = choice !== undefined && "cli" in choice;
  const tools = isCli || remote ? [] : [...grant.tools.keys(), ANSWER_TOOL];
  const system = systemPrompt(context, role, tools, await preloadedSkills(withRole));
  if (!transcript.hasBegun(task.notBefore)) {
    if (transcript.hasBegun()) await killCommands(run, task.id);
    const place = { basis: basisOf(context), cwd: relative(workspace.root, workspace.cwd) || undefined };
    await transcript.add({
      kind: "start",
      pass: run.writer.pass,
      role: role.name,
      system,
      ...(task.reuse && !isCli && !remote ? withLogVariables(context, call.prompt) : { prompt: call.prompt }),
      ...place,
    });
  }
  const misuse = remote && remoteMisuse(withRole);
  if (misuse) return failedWith("invalid", misuse);
  if (run.rehearsal) return rehearseAgent(task, roles);
  const performer = remote ?? choice;
  if (!performer) {
    const error = `No model is set up. ${HOW_TO_SET_A_MODEL} To try a script without one, add --rehearse.`;
    throw new Suspension({ reason: "unusable", error });
  }
  const isCompaction = task.followUp?.message?.compact !== undefined;
  if (isCli && isCompaction) return failedWith("error", CLI_CANNOT_COMPACT);
  if (isCli && task.reuse) await run.writer.warn("A coding CLI calls its model itself, so its replies are not reused.");
  if (isCli && run.setup.economy)
    await run.writer.warn("A coding CLI calls its model itself, so --economy has no effect on it.");
  const refusal = task.id === MAIN ? undefined : (remote?.refusal ?? (await roleRefusal(withRole)));
  if (refusal) return failedWith("error", refusal);
  await (remote ? warnOfRemoteGaps(withRole) : warnOfGaps(withRole, grant, isCli));
  await prepareWorkspace(context);
  const started = await runStartHooks(withRole);
  if (started.halt) return haltedBy(started.halt);
  await addFollowUp(context);
  await reopen(transcript);
  const rules = {
    schema,
    maxSteps: role.maxTurns ?? DEFAULT_MAX_STEPS,
    attempts: Math.max(1, task.options.retries ?? DEFAULT_ATTEMPTS),
    tools,
  };
  let driver: AgentDriver | undefined;
  let outcome: OutcomeWithoutUsage;
  try {
    const agent = {
      ...withRole,
      rules,
      system: run.keyMask.text([system, hookText(started.context)].filter(Boolean).join("\n\n")),
    };
    driver = await openDriver(agent, performer, grant);
    outcome = await (isCompaction ? runCompaction : runLoop)(agent, driver).finally(() => driver?.close?.());
  } catch (error) {
    if (!(error instanceof ModelFailure)) throw error;
    outcome = handleModelFailure(error, context);
  }
  if (outcome.kind === "failed" || outcome.partial) await driver?.reuse?.forget();
  return outcome;
}
