import { resolveModel } from "../../agents/model-names.js";
import { findRole } from "../../agents/role-names.js";
import type { AgentTask, Halted } from "../../protocol/activities.js";
import { type Failed, isFinal, type Outcome } from "../../protocol/calls.js";
import { messageOf } from "../../protocol/errors.js";
import { HOW_TO_SET_A_MODEL } from "../../protocol/models.js";
import { usageOf } from "../../protocol/transcript.js";
import { ModelFailure } from "../models/failure.js";
import { openModel } from "../models/model.js";
import type { RunContext } from "../run-context.js";
import { Toolbox } from "../tools/toolbox.js";
import { runLoop } from "./loop.js";
import { rehearse } from "./rehearsal.js";
import { AnswerSchema } from "./schema.js";
import { systemPrompt } from "./system-prompt.js";
import { Transcript } from "./transcript.js";

const DEFAULT_MAX_STEPS = 200;
const DEFAULT_ATTEMPTS = 3;

/** An agent that ended badly in an earlier pass keeps the steps that it paid for. */
async function reopen(transcript: Transcript): Promise<void> {
  const [before, end] = transcript.entries.slice(-2);
  if (end?.kind !== "end") return;
  const reason = end.outcome.kind === "failed" ? end.outcome.error : end.outcome.partial;
  const awaitsReply = before?.kind !== "reply" && end.outcome.kind === "failed";
  if (!awaitsReply)
    await transcript.add({
      kind: "note",
      reason: "retry",
      text: `${reason} You have another attempt: finish the task.`,
    });
}

async function work(
  run: RunContext,
  task: AgentTask,
  transcript: Transcript,
  signal: AbortSignal,
): Promise<Outcome | Halted> {
  const { call } = task;
  const { roles, models } = run.setup;
  const failed = (cause: Failed["cause"], error: string): Failed => ({
    kind: "failed",
    cause,
    error,
    usage: usageOf(transcript.entries),
  });

  const role = findRole(roles, call.role);
  if (!role)
    return failed(
      "invalid",
      `There is no role "${call.role}". The roles are ${roles.map(({ name }) => name).join(", ")}.`,
    );
  const schema = call.schema && (await AnswerSchema.of(call.schema).catch(messageOf));
  if (typeof schema === "string") return failed("invalid", `The schema is not a valid JSON Schema: ${schema}`);
  const { choice, warning } = resolveModel(models, call.model ?? role.model);
  for (const text of [...role.warnings, ...(warning ? [warning] : [])]) await run.writer.warn(text);

  if (!transcript.entries.some(({ kind }) => kind === "start")) {
    await transcript.add({
      kind: "start",
      role: role.name,
      system: systemPrompt(run, role, call),
      prompt: call.prompt,
    });
  }
  if (run.rehearsal) return rehearse(call);
  if (!choice)
    return {
      kind: "halted",
      error: `No model is set up. ${HOW_TO_SET_A_MODEL} To try a script without one, add --rehearse.`,
    };
  await reopen(transcript);
  try {
    return await runLoop({
      transcript,
      signal,
      model: await openModel(run, choice, call.effort ?? role.effort),
      toolbox: new Toolbox(run, role, task.id),
      rules: {
        schema,
        maxSteps: role.maxTurns ?? DEFAULT_MAX_STEPS,
        attempts: Math.max(1, task.retries ?? DEFAULT_ATTEMPTS),
      },
    });
  } catch (error) {
    if (!(error instanceof ModelFailure)) throw error;
    return error.haltsRun ? { kind: "halted", error: error.message } : failed("error", error.message);
  }
}

/** Runs an agent, or continues it. One that has already ended gives the same outcome again, at no cost. */
export async function runAgent(run: RunContext, task: AgentTask, signal: AbortSignal): Promise<Outcome | Halted> {
  const { pass } = run.writer;
  const transcript = await Transcript.open(run.folder.transcriptPath(task.id));
  try {
    const { last } = transcript;
    if (last?.kind === "end" && (last.pass === pass || isFinal(last.outcome))) return last.outcome;
    const outcome = await work(run, task, transcript, signal);
    if (outcome.kind !== "halted") await transcript.add({ kind: "end", pass, outcome });
    return outcome;
  } finally {
    await transcript.close();
  }
}
