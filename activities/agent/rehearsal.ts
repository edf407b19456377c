import { givenFailure, misfit } from "../../protocol/rehearsal/outcomes.js";
import { findRole, noSuchRole } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import { type AgentCall, completedWith, type Outcome } from "../../protocol/work/calls.js";
import type { Task } from "../../protocol/work/tasks.js";
import { placeholderAnswer } from "./placeholder.js";
import { AnswerSchema, schemaOf } from "./schema.js";

/** Gives the agent's given answer or its placeholder, and calls no model and no tool. It goes on past a missing role. */
export async function rehearseAgent(task: Task<AgentCall>, roles: Role[]): Promise<Outcome> {
  const { call, answer } = task;
  const schema = await schemaOf(task);
  if (schema && !(schema instanceof AnswerSchema)) return schema;
  const failure = givenFailure(task);
  if (failure) return failure;
  const partial = findRole(roles, call.role) ? undefined : noSuchRole(roles, call.role);
  if (answer?.value === undefined) return { ...completedWith(placeholderAnswer(call)), partial, isPlaceholder: true };
  const { value } = answer;
  const problem = schema
    ? schema.problemWith(value)
    : typeof value !== "string" && "an agent without a schema gives text";
  return problem ? misfit(answer, problem) : { ...completedWith(value), partial };
}
