import type { AgentCall } from "../../protocol/calls.js";
import type { Role } from "../../protocol/roles.js";
import type { RunContext } from "../run-context.js";
import { ANSWER_TOOL } from "./schema.js";

const SITUATION =
  "You are one agent in an automated workflow. Nobody can answer a question from you, so decide for yourself and say what you assumed. Other agents may be working in the same directory: leave their changes alone.";

/** Nothing in it is particular to one task, so a run's agents share the provider's cached prefix. */
export function systemPrompt({ cwd, setup }: RunContext, role: Role, call: AgentCall): string {
  const ending = call.schema
    ? `When the work is done, give your answer by calling ${ANSWER_TOOL}. A program reads it, and sees nothing else that you write.`
    : "Your last message is your result. A program passes it on and sees nothing else that you write, so make it complete in itself.";
  const instructions = setup.instructions && `# The project's instructions\n\n${setup.instructions}`;
  return [role.prompt, `${SITUATION} The working directory is ${cwd}.`, ending, instructions]
    .filter(Boolean)
    .join("\n\n");
}
