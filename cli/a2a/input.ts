// What a caller's message asks for: a skill, and its args, its prompt or an answer.
import { Message, Part, Role, type SendMessageRequest } from "@a2a-js/sdk";
import {
  ContentTypeNotSupportedError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
} from "@a2a-js/sdk/errors";
import type { ServedSkill } from "../../client/a2a/skills.js";
import { parseArgs } from "../../client/project.js";
import { asJson, type Json } from "../../protocol/json.js";
import type { GivenArgs } from "../../protocol/setup/script-args.js";

export function checkedMessage({ message, configuration }: SendMessageRequest): Message {
  if (!message?.messageId) throw new RequestMalformedError("The request needs a message with a messageId.");
  if (message.role !== Role.ROLE_USER) throw new RequestMalformedError("The message's role must be ROLE_USER.");
  if (message.parts.length === 0 || message.parts.some(({ content }) => !content))
    throw new RequestMalformedError("The message needs parts, each with text, data, raw or url.");
  if (configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
  return message;
}

/** The form in which the records keep a message. Reading it back from there gives an equal value. */
export function storedForm(message: Message): Json {
  return asJson(Message.toJSON(message)) as Json;
}

export function chooseSkill(skills: ServedSkill[], { message, metadata }: SendMessageRequest): ServedSkill {
  const given: Record<string, unknown> = { ...metadata, ...message?.metadata };
  const name = given["skill"] ?? given["skillId"];
  const skill = skills.find(({ id }) => (name === undefined ? skills.length === 1 : id === name));
  if (skill) return skill;
  const problem = name === undefined ? "The message names no skill" : `There is no skill ${JSON.stringify(name)}`;
  throw new RequestMalformedError(
    `${problem}. Set "skill" in its metadata to one of: ${skills.map(({ id }) => id).join(", ")}.`,
  );
}

/** A role's prompt, or the answer to a question. */
export function textOf(parts: Part[]): string {
  return parts
    .map(({ content }) => {
      if (content?.$case !== "text" && content?.$case !== "data")
        throw new ContentTypeNotSupportedError("A prompt or an answer can have only text and data parts, and no file.");
      return typeof content.value === "string" ? content.value : JSON.stringify(content.value);
    })
    .join("\n");
}

export function argsOf({ parts }: Message, { kind }: ServedSkill): GivenArgs {
  const others = parts.filter(({ content }) => content?.$case !== "text");
  if (kind === "role" || others.length === 0) {
    const text = textOf(parts);
    if (text.trim() !== "") return kind === "role" ? { args: text } : parseArgs(text, () => undefined);
    if (kind === "role") throw new RequestMalformedError("The message is empty, and the role needs a prompt.");
    return {};
  }
  const [{ content } = {}] = others;
  if (others.length === 1 && content?.$case === "data") return { args: content.value as Json };
  return { args: { a2a: { parts: parts.map((part) => Part.toJSON(part) as Json) } } };
}
