// A served task in the protocol's terms.
import { Artifact, Message, Part, type Task, type TaskState, type TaskStatus, taskStateFromJSON } from "@a2a-js/sdk";
import * as z from "zod";
import type { CallerStatus } from "../../client/a2a/status.js";
import type { ServedTask } from "../../client/a2a/task.js";
import { digest } from "../../protocol/digest.js";
import type { Json } from "../../protocol/json.js";
import type { InboxItem } from "../../protocol/runs/control.js";

const described = { filename: z.string().optional(), mediaType: z.string().optional(), metadata: z.json().optional() };
const part = z.union([
  z.strictObject({ text: z.string(), ...described }),
  z.strictObject({ data: z.json().refine((data) => data !== null), ...described }),
  z.strictObject({ raw: z.base64(), ...described }),
  z.strictObject({ url: z.url(), ...described }),
]);

/** A result in which the script has chosen the parts itself. */
const explicitResult = z.strictObject({
  a2a: z.strictObject({ parts: z.array(part).min(1), as: z.enum(["artifact", "message"]).optional() }),
});

function partsOf(result: Json): unknown[] {
  if (typeof result === "string") return [{ text: result, mediaType: "text/plain" }];
  return explicitResult.safeParse(result).data?.a2a.parts ?? [{ data: result, mediaType: "application/json" }];
}

function inTask({ id, request }: ServedTask, message: unknown): Message {
  return { ...Message.fromJSON(message), taskId: id, contextId: request.contextId };
}

function questionMessage(task: ServedTask, { id, text, choices }: InboxItem): Message {
  return inTask(task, {
    messageId: `question-${id}`,
    role: "ROLE_AGENT",
    parts: [{ text }, ...(choices ? [{ data: { choices } }] : [])],
  });
}

export function stateOf({ state }: CallerStatus): TaskState {
  return taskStateFromJSON(`TASK_STATE_${state.toUpperCase().replace("-", "_")}`);
}

/** Only for a status that is sent: its question counts as shown to the caller. */
export function statusOf(task: ServedTask, status: CallerStatus): TaskStatus {
  const { at, text, question } = status;
  if (question) task.noteShown(question);
  const note = (): Message =>
    inTask(task, { messageId: `status-${digest(`${task.id} ${at} ${text}`)}`, role: "ROLE_AGENT", parts: [{ text }] });
  return {
    state: stateOf(status),
    message: question ? questionMessage(task, question) : text === undefined ? undefined : note(),
    timestamp: new Date(at).toISOString(),
  };
}

export function artifactsOf({ result }: CallerStatus): Artifact[] {
  if (result === undefined || result === null) return [];
  return [Artifact.fromJSON({ artifactId: "result", name: "result", parts: partsOf(result) })];
}

/** The message that the script wants sent in place of its completed task, if it wants that. */
export function directReply({ id, request }: ServedTask, { state, result }: CallerStatus): Message | undefined {
  const { as, parts = [] } = explicitResult.safeParse(result).data?.a2a ?? {};
  if (state !== "completed" || as !== "message") return undefined;
  const reply = Message.fromJSON({ messageId: `result-${id}`, contextId: request.contextId, role: "ROLE_AGENT" });
  return { ...reply, parts: parts.map((one) => Part.fromJSON(one)) };
}

function historyOf(task: ServedTask): Message[] {
  return [
    inTask(task, task.request.message),
    ...task.exchanges().flatMap(({ question, answer }) => {
      const fromOperator = { messageId: `answer-${question.id}`, role: "ROLE_USER", parts: [{ text: answer?.text }] };
      return [questionMessage(task, question), ...(answer ? [inTask(task, answer.a2a ?? fromOperator)] : [])];
    }),
  ];
}

export function taskOf(task: ServedTask, status: CallerStatus, historyLength = Number.POSITIVE_INFINITY): Task {
  return {
    id: task.id,
    contextId: task.request.contextId,
    status: statusOf(task, status),
    artifacts: artifactsOf(status),
    history: historyLength === 0 ? [] : historyOf(task).slice(-historyLength),
    metadata: { skill: task.request.skill },
  };
}
