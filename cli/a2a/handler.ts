import { setTimeout as sleep } from "node:timers/promises";
import type {
  AgentCard,
  CancelTaskRequest,
  GetTaskRequest,
  ListTasksRequest,
  ListTasksResponse,
  Message,
  SendMessageRequest,
  StreamResponse,
  SubscribeToTaskRequest,
  Task,
} from "@a2a-js/sdk";
import {
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { BadArgsError, type TaskService } from "../../client/a2a/service.js";
import type { CallerStatus, StatusFeed } from "../../client/a2a/status.js";
import type { ServedTask } from "../../client/a2a/task.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { argsOf, checkedMessage, chooseSkill, storedForm, textOf } from "./input.js";
import { listTasks } from "./list.js";
import { artifactsOf, directReply, statusOf, taskOf } from "./output.js";

const POLL_MS = 100;

function checkHistoryLength(historyLength = 0): void {
  if (!(historyLength >= 0)) throw new RequestMalformedError("historyLength must be 0 or more.");
}

const noPushNotifications = (): Promise<never> => Promise.reject(new PushNotificationNotSupportedError());

/**
 * Serves one request. It takes the place of the SDK's default handler, whose tasks live in a store and an event bus of
 * its own, and are lost to their subscribers when the process ends.
 */
export class RequestHandler implements A2ARequestHandler {
  readonly createTaskPushNotificationConfig = noPushNotifications;
  readonly getTaskPushNotificationConfig = noPushNotifications;
  readonly listTaskPushNotificationConfigs = noPushNotifications;
  readonly deleteTaskPushNotificationConfig = noPushNotifications;
  private readonly service: TaskService;
  private readonly card: AgentCard;
  /** Aborted when the caller hangs up, which ends the waiting and leaves the run going. */
  private readonly signal: AbortSignal;

  constructor(service: TaskService, card: AgentCard, signal: AbortSignal) {
    this.service = service;
    this.card = card;
    this.signal = signal;
  }

  async getAgentCard(): Promise<AgentCard> {
    return this.card;
  }

  async getAuthenticatedExtendedAgentCard(): Promise<never> {
    throw new UnsupportedOperationError("There is no extended agent card.");
  }

  async sendMessage(request: SendMessageRequest): Promise<Message | Task> {
    const { returnImmediately, historyLength } = request.configuration ?? {};
    const task = await this.accept(request);
    const feed = task.follow();
    if (returnImmediately) return taskOf(task, feed.current, historyLength);
    for await (const _change of this.changes(task, feed, { untilQuestion: true }));
    const reply = request.message?.taskId ? undefined : directReply(task, feed.current);
    return reply ?? taskOf(task, feed.current, historyLength);
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const task = await this.accept(request);
    yield* this.stream(task, task.follow(), {
      untilQuestion: true,
      historyLength: request.configuration?.historyLength,
    });
  }

  async *resubscribe({ id }: SubscribeToTaskRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const task = this.find(id);
    const feed = task.follow();
    if (feed.hasEnded) throw new UnsupportedOperationError(`The task ${id} has ended. GetTask gives its result.`);
    yield* this.stream(task, feed, { untilQuestion: false });
  }

  async getTask({ id, historyLength }: GetTaskRequest): Promise<Task> {
    checkHistoryLength(historyLength);
    const task = this.find(id);
    return taskOf(task, task.follow().current, historyLength);
  }

  async listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    checkHistoryLength(request.historyLength);
    return listTasks(this.service, request);
  }

  async cancelTask({ id }: CancelTaskRequest): Promise<Task> {
    const task = this.find(id);
    await task.cancel();
    const status = task.follow().current;
    if (status.state !== "canceled") throw new TaskNotCancelableError(`The task ${id} has ended: ${status.state}.`);
    return taskOf(task, status);
  }

  private find(id: string): ServedTask {
    if (!id) throw new RequestMalformedError("The request needs a task's id.");
    const task = this.service.find(id);
    if (!task) throw new TaskNotFoundError(`There is no task ${JSON.stringify(id)}.`);
    return task;
  }

  /** Starts the message's task, or gives the message to its task as an answer. */
  private async accept(request: SendMessageRequest): Promise<ServedTask> {
    const message = checkedMessage(request);
    checkHistoryLength(request.configuration?.historyLength);
    const { messageId, taskId, contextId } = message;
    if (taskId) return this.answer(this.find(taskId), message);
    const skill = chooseSkill(this.service.skills, request);
    const given = argsOf(message, skill);
    return this.service
      .start({ skill, given, messageId, contextId: contextId || undefined, message: storedForm(message) })
      .catch((error: unknown) => {
        if (error instanceof BadArgsError) throw new RequestMalformedError(error.message);
        // The cause is about the operator's files and settings.
        this.service.notify({ kind: "warning", text: `A task of ${skill.id} could not start: ${messageOf(error)}` });
        throw new Error("The task could not start. This server's operator has been told why.");
      });
  }

  private async answer(task: ServedTask, message: Message): Promise<ServedTask> {
    const { contextId } = task.request;
    if (message.contextId && message.contextId !== contextId)
      throw new RequestMalformedError(`The task ${task.id} has another contextId. Give its own, or none.`);
    const stored = storedForm({ ...message, contextId });
    // In this order, a repeated message cannot be taken for the answer to the next question.
    const feed = task.follow();
    if (task.hasTaken(stored)) return task;
    const { state, question } = feed.current;
    if (feed.hasEnded) throw new UnsupportedOperationError(`The task ${task.id} has ended: ${state}.`);
    if (!question)
      throw new UnsupportedOperationError(`The task ${task.id} has asked no question, so it takes no message now.`);
    const missed = task.missedBefore(question);
    if (missed)
      throw new UnsupportedOperationError(
        `The question ${JSON.stringify(missed.text)} is no longer open. GetTask gives the one that is.`,
      );
    try {
      await task.answer(question, textOf(message.parts), stored, this.service.notify);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      if (!task.hasTaken(stored)) throw new RequestMalformedError(error.message);
    }
    return task;
  }

  /** Yields each change until the task ends or, with `untilQuestion`, waits for the caller. */
  private async *changes(
    task: ServedTask,
    feed: StatusFeed,
    { untilQuestion }: { untilQuestion: boolean },
  ): AsyncGenerator<CallerStatus> {
    // The operator may have answered a question that the events still show as open.
    const isAsking = ({ question }: CallerStatus): boolean =>
      question !== undefined && task.follow().current.question?.id === question.id;
    while (!feed.hasEnded && !(untilQuestion && isAsking(feed.current))) {
      await sleep(POLL_MS, undefined, { signal: this.signal });
      yield* feed.read();
    }
  }

  private async *stream(
    task: ServedTask,
    feed: StatusFeed,
    options: { untilQuestion: boolean; historyLength?: number },
  ): AsyncGenerator<StreamResponse> {
    const ids = { taskId: task.id, contextId: task.request.contextId, metadata: undefined };
    yield { payload: { $case: "task", value: taskOf(task, feed.current, options.historyLength) } };
    for await (const status of this.changes(task, feed, options)) {
      for (const artifact of artifactsOf(status))
        yield { payload: { $case: "artifactUpdate", value: { ...ids, artifact, append: false, lastChunk: true } } };
      yield { payload: { $case: "statusUpdate", value: { ...ids, status: statusOf(task, status) } } };
    }
  }
}
