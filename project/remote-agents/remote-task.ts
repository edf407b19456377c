// A2A's tasks and messages, reduced to what stepflow acts on.
import { type Artifact, type Message, type Part, Role, type Task, TaskState } from "@a2a-js/sdk";
import { digest } from "../../protocol/digest.js";
import type { Json } from "../../protocol/json.js";
import type { TaskState as State } from "../../protocol/runs/status.js";

/** Of a file, only the address is kept, if it has one. */
export type Content =
  { kind: "text"; text: string } | { kind: "data"; value: Json } | { kind: "file"; name: string; url?: string };

export interface RemoteTask {
  id: string;
  contextId: string;
  state: State;
  /** What the agent says about the state: its progress, its question, or why it has failed. */
  status: Content[];
  /** Tells one status from the next, even if they have the same words. */
  statusKey: string;
  /** Its artifacts, or else the last thing that the agent has said. */
  output: Content[];
  /** The output is a message from before the present state. */
  isOutputOld: boolean;
  /** The ids of the messages in its history, if the server gives that. */
  messageIds: string[];
}

const STATES = new Map<TaskState | undefined, State>([
  [TaskState.TASK_STATE_SUBMITTED, "submitted"],
  [TaskState.TASK_STATE_COMPLETED, "completed"],
  [TaskState.TASK_STATE_FAILED, "failed"],
  [TaskState.TASK_STATE_CANCELED, "canceled"],
  [TaskState.TASK_STATE_REJECTED, "rejected"],
  [TaskState.TASK_STATE_INPUT_REQUIRED, "input-required"],
  [TaskState.TASK_STATE_AUTH_REQUIRED, "auth-required"],
]);

/** A state that stepflow does not know is waited out. */
export function stateOf(state: TaskState | undefined): State {
  return STATES.get(state) ?? "working";
}

function contentOfPart({ content, filename, mediaType }: Part): Content[] {
  if (content?.$case === "text") return [{ kind: "text", text: content.value }];
  if (content?.$case === "data") return [{ kind: "data", value: (content.value ?? null) as Json }];
  const url = content?.$case === "url" ? content.value : undefined;
  return content ? [{ kind: "file", name: filename || mediaType || "one with no name", url }] : [];
}

export function contentOfMessage(message: Message | undefined): Content[] {
  return message?.parts.flatMap(contentOfPart) ?? [];
}

/** Text that was streamed is stored as one part for each chunk, so neighbouring text is joined. */
function contentOfArtifact({ parts }: Artifact): Content[] {
  const joined: Content[] = [];
  for (const content of parts.flatMap(contentOfPart)) {
    const last = joined.at(-1);
    if (content.kind === "text" && last?.kind === "text") last.text += content.text;
    else joined.push(content);
  }
  return joined;
}

export function remoteTaskOf({ id, contextId, status, artifacts, history }: Task): RemoteTask {
  const said = contentOfMessage(status?.message);
  const made = artifacts.flatMap(contentOfArtifact);
  // What the agent said before the caller's last message, such as its question, is not its answer.
  const last = history.at(-1)?.role === Role.ROLE_AGENT ? contentOfMessage(history.at(-1)) : [];
  return {
    id,
    contextId,
    state: stateOf(status?.state),
    status: said,
    statusKey: digest(JSON.stringify([status?.message?.messageId || status?.timestamp, said])),
    output: [made, said].find(({ length }) => length > 0) ?? last,
    isOutputOld: made.length + said.length === 0 && last.length > 0,
    messageIds: history.map(({ messageId }) => messageId),
  };
}
