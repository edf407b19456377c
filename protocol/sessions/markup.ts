import type { Message } from "./turns.js";

/** Text in which no tag of stepflow's can open or close. */
export function defang(text: string): string {
  return text.replace(/<(?=[\s/\p{Cf}]{0,20}stepflow)/giu, "&lt;");
}

/** What a task, a command or a pipe has put out. Whatever it holds, it cannot pass for stepflow's word or the user's. */
export function asData(text: string): string {
  return `<stepflow-data>\n${defang(text.trimEnd())}\n</stepflow-data>`;
}

export function fromStepflow(kind: "notification" | "note", text: string): string {
  return `<stepflow-${kind}>\n${text}\n</stepflow-${kind}>`;
}

export function withAttachment({ text, attachment }: Message): string {
  return attachment === undefined ? text : `${text}\n\n${asData(attachment)}`;
}
