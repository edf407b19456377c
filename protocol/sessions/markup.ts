import type { Message } from "./turns.js";

/** Escapes the text so that it cannot open or close a `<stepflow-…>` tag. */
export function escapeTags(text: string): string {
  return text.replace(/<(?=[\s/\p{Cf}]{0,20}stepflow)/giu, "&lt;");
}

/** Wraps the output of a task, a command or a pipe, so that it cannot pose as a message from stepflow or the user. */
export function asData(text: string): string {
  return `<stepflow-data>\n${escapeTags(text.trimEnd())}\n</stepflow-data>`;
}

export function fromStepflow(kind: "notification" | "note", text: string): string {
  return `<stepflow-${kind}>\n${text}\n</stepflow-${kind}>`;
}

export function withAttachment({ text, attachment }: Message): string {
  return attachment === undefined ? text : `${text}\n\n${asData(attachment)}`;
}
