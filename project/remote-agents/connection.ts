// Import this file lazily, since it loads the A2A SDK.
import { type AgentCard, ListTasksRequest, SendMessageRequest } from "@a2a-js/sdk";
import { type Client, ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { A2A_ERROR_CODE, isJsonRpcError } from "@a2a-js/sdk/errors";
import type { Dispatcher } from "undici";
import { messageOf } from "../../protocol/errors.js";
import type { TaskState } from "../../protocol/runs/status.js";
import type { RemoteAgent } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import { KeyMask } from "../key-mask.js";
import { dispatcherFor } from "../system/http.js";
import { accessProblem } from "./access.js";
import { type FoundCard, findCard } from "./card.js";
import { hasFault, RemoteError, type RemoteFault } from "./errors.js";
import { fetchFor } from "./fetch.js";
import { type Content, contentOfMessage, type RemoteTask, remoteTaskOf, stateOf } from "./remote-task.js";

const MAX_RESPONSE_MB = 16;
/** How many of the agent's latest tasks are searched for a message: the largest page that A2A allows. */
const SEARCHED_TASKS = 100;

interface OutgoingMessage {
  messageId: string;
  text: string;
  /** Set for the answer to a question. */
  taskId?: string;
  contextId?: string;
  referenceTaskIds?: string[];
}

function faultOf(error: unknown): RemoteFault {
  if (!isJsonRpcError(error) || error.envelopeCode === A2A_ERROR_CODE.INTERNAL_ERROR) return "broken";
  return error.envelopeCode === A2A_ERROR_CODE.TASK_NOT_FOUND ? "unknown-task" : "refused";
}

function asRemoteError(error: unknown, { endpoint, tokenEnv = "" }: RemoteAgent, doubt?: string): RemoteError {
  const withDoubt = (text: string): string => (doubt ? `${text} ${doubt}` : text);
  if (hasFault(error, "bad-request")) return new RemoteError(error.fault, withDoubt(error.message));
  if (error instanceof RemoteError) return error;
  const agent = `The remote agent at ${endpoint}`;
  if (error instanceof Error && error.name === "ResponseExceededMaxSizeError")
    return new RemoteError("unusable", `${agent} has sent more than the limit of ${MAX_RESPONSE_MB} MB.`);
  const detail = headline(new KeyMask([tokenEnv]).text(messageOf(error)), 400).replace(/\.$/, "");
  const fault = faultOf(error);
  return isJsonRpcError(error)
    ? new RemoteError(fault, `${agent} answered: ${detail}.`)
    : new RemoteError(fault, withDoubt(`${agent} gave no valid A2A response: ${detail}.`));
}

/** A client of one remote agent. Every method rejects with a {@link RemoteError}, also once its signal is aborted. */
export class RemoteConnection {
  readonly card: AgentCard;
  private readonly agent: RemoteAgent;
  private readonly client: Client;
  private readonly dispatcher: Dispatcher;
  private readonly doubt: string | undefined;

  private constructor(agent: RemoteAgent, { card, doubt }: FoundCard, client: Client, dispatcher: Dispatcher) {
    this.agent = agent;
    this.card = card;
    this.doubt = doubt;
    this.client = client;
    this.dispatcher = dispatcher;
  }

  /** Reads the agent's card. */
  static async open(agent: RemoteAgent, signal: AbortSignal): Promise<RemoteConnection> {
    const problem = accessProblem(agent);
    if (problem !== undefined) throw new RemoteError(agent.refusal === undefined ? "token" : "unusable", problem);
    const endpoint = new URL(agent.endpoint);
    const limits = { headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_RESPONSE_MB * 2 ** 20 };
    const dispatcher = await dispatcherFor(endpoint, limits);
    try {
      const fetchImpl = fetchFor(agent, dispatcher);
      const found = await findCard(endpoint, fetchImpl, signal);
      const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] });
      return new RemoteConnection(agent, found, await factory.createFromAgentCard(found.card), dispatcher);
    } catch (error) {
      await dispatcher.destroy();
      throw asRemoteError(error, agent);
    }
  }

  /** Whether the skill is a workflow that another stepflow serves, which tags it so. */
  get isWorkflow(): boolean {
    const { skills } = this.card;
    const { skill = skills.length === 1 ? skills[0]?.id : undefined } = this.agent;
    return skills.some(({ id, tags }) => id === skill && tags.join() === "workflow");
  }

  /**
   * Resolves with the message's task as soon as there is one, or with the agent's reply if it makes none. It does not
   * stream, since some servers stop recording a task when the stream that began it is dropped.
   */
  async send({ text, ...message }: OutgoingMessage, signal: AbortSignal): Promise<RemoteTask | Content[]> {
    const { skill } = this.agent;
    const request = SendMessageRequest.fromJSON({
      message: {
        ...message,
        role: "ROLE_USER",
        parts: [{ text }],
        metadata: skill && !message.taskId ? { skill } : undefined,
      },
      configuration: { returnImmediately: true },
    });
    const result = await this.checked(this.client.sendMessage(request, { signal }));
    if ("messageId" in result) return contentOfMessage(result);
    if (result.id) return remoteTaskOf(result);
    throw asRemoteError("its task has no id", this.agent);
  }

  async get(id: string, signal: AbortSignal): Promise<RemoteTask> {
    return remoteTaskOf(await this.checked(this.client.getTask({ id, tenant: "" }, { signal })));
  }

  async cancel(id: string, signal: AbortSignal): Promise<RemoteTask> {
    return remoteTaskOf(
      await this.checked(this.client.cancelTask({ id, tenant: "", metadata: undefined }, { signal })),
    );
  }

  /** The task that a message has started, if the server lists it. A2A does not make a server recognize a message's id. */
  async find(messageId: string, signal: AbortSignal): Promise<RemoteTask | undefined> {
    const request = ListTasksRequest.fromJSON({ pageSize: SEARCHED_TASKS, historyLength: SEARCHED_TASKS });
    const listed = await this.checked(this.client.listTasks(request, { signal })).catch((error: unknown) => {
      if (hasFault(error, "busy", "unreachable", "token") || signal.aborted) throw error;
    });
    const found = listed?.tasks.find(({ history }) => history.some((message) => message.messageId === messageId));
    return found && this.get(found.id, signal);
  }

  /** The task's updates, each with the state that it reports, if any. It ends when the stream does, for any reason. */
  async *updates(id: string, signal: AbortSignal): AsyncGenerator<{ state?: TaskState; status: Content[] }> {
    try {
      for await (const { payload } of this.client.resubscribeTask({ id, tenant: "" }, { signal })) {
        const status = payload && "status" in payload.value ? payload.value.status : undefined;
        yield { state: status && stateOf(status.state), status: contentOfMessage(status?.message) };
      }
    } catch {
      // The caller's next request shows whether the task has ended or the server is gone.
    }
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private checked<T>(request: Promise<T>): Promise<T> {
    return request.catch((error: unknown) => {
      throw asRemoteError(error, this.agent, this.doubt);
    });
  }
}
