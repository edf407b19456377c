import type { Role } from "../../protocol/setup/roles.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { TaskContext } from "../tasks/task.js";
import { ANSWER_TOOL } from "./schema.js";

const SITUATION =
  "You are one agent in an automated workflow. Nobody can answer a question from you, so decide for yourself and say what you assumed. Other agents may be working in the same directory: leave their changes alone.";

/** It holds no prompt and no id, so like agents of a run share the provider's cached prefix. */
export function systemPrompt(
  { run: { setup }, task: { call }, workspace: { cwd } }: TaskContext<AgentCall>,
  role: Role,
): string {
  const limits = [
    call.readOnly?.length && `You cannot change ${call.readOnly.join(", ")}.`,
    call.writable &&
      (call.writable.length > 0 ? `You can write only in ${call.writable.join(", ")}.` : "You cannot change any file."),
  ];
  const ending = call.schema
    ? `When the work is done, give your answer by calling ${ANSWER_TOOL}. A program reads it, and sees nothing else that you write.`
    : "Your last message is your result. A program passes it on and sees nothing else that you write, so make it complete in itself.";
  const instructions = setup.instructions && `# The project's instructions\n\n${setup.instructions}`;
  return [
    role.prompt,
    [SITUATION, `The working directory is ${cwd}.`, ...limits].filter(Boolean).join(" "),
    ending,
    instructions,
  ]
    .filter(Boolean)
    .join("\n\n");
}
