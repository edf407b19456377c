// Turns a conversation into a message for a remote agent, and that agent's parts into text.
import * as z from "zod";
import type { Content, RemoteTask } from "../../project/remote-agents/remote-task.js";
import { excerpt } from "../../protocol/text.js";
import { valueText } from "../../protocol/wording/transcript.js";
import { promptFor } from "../acp/prompt.js";
import type { Agent } from "../agent/driver.js";
import type { AnswerSchema } from "../agent/schema.js";

const MAX_QUESTION_CHARS = 20_000;

/** How stepflow's own server gives the choices of `ask()`. */
const choicesPart = z.strictObject({ choices: z.array(z.string()).min(1) });

/** A message after the first starts a task of its own, and the agent need not remember the last, so it is told all. */
export function messageText({ transcript: { conversation }, system }: Agent): string {
  const [start] = conversation;
  const isBare = start?.kind === "start" && system === "" && !conversation.some(({ kind }) => kind === "note");
  return isBare ? start.prompt : promptFor(conversation, system);
}

/** A workflow reads the message as its args, so it gets the prompt, or what the agent was told since, and no more. */
export function workflowArgs({ transcript: { conversation } }: Agent): string {
  const [start] = conversation;
  const repliedAt = conversation.findLastIndex(({ kind }) => kind === "reply");
  const told = conversation
    .slice(repliedAt + 1)
    .flatMap((entry) => (entry.kind === "note" && entry.reason !== "retry" ? entry.text : []));
  const isFollowUp = repliedAt !== -1 && told.length > 0;
  return [...(start?.kind === "start" && !isFollowUp ? [start.prompt] : []), ...told].join("\n\n");
}

export function textOfContent(content: Content[]): string {
  return content
    .flatMap((one) => (one.kind === "file" ? (one.url ?? []) : one.kind === "text" ? one.text : valueText(one.value)))
    .join("\n\n");
}

/** With a schema, a part that fits it is the answer, whatever the agent says beside it. Data is preferred to text. */
export function answerText(content: Content[], schema: AnswerSchema | undefined): string {
  const whole = textOfContent(content);
  const data = content.flatMap((one) => (one.kind === "data" ? JSON.stringify(one.value) : [])).reverse();
  const fitting = schema && [...data, whole, JSON.stringify(whole)].find((text) => !schema.checkText(text).problem);
  return fitting ?? whole;
}

function choicesIn(content: Content): string[] | undefined {
  return content.kind === "data" ? choicesPart.safeParse(content.value).data?.choices : undefined;
}

export function questionOf({ status }: RemoteTask): { text: string; choices?: string[] } {
  const text = textOfContent(status.filter((content) => !choicesIn(content))).trim();
  return {
    text: excerpt(text, MAX_QUESTION_CHARS) || "The remote agent needs input, and has not said what.",
    choices: status.map(choicesIn).find(Boolean),
  };
}
