import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { cancelRemoteTask } from "../../project/remote-agents/cancel.js";
import type { RemoteConnection } from "../../project/remote-agents/connection.js";
import { hasFault, RemoteError } from "../../project/remote-agents/errors.js";
import type { Content, RemoteTask } from "../../project/remote-agents/remote-task.js";
import { messageOf } from "../../protocol/errors.js";
import { isTerminal } from "../../protocol/runs/status.js";
import { type RemoteAgent, remoteName } from "../../protocol/setup/roles.js";
import { excerpt, headline, someOf } from "../../protocol/text.js";
import { type OpenMessage, openMessageOf } from "../../protocol/work/remote-task.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import type { Agent, AgentDriver } from "../agent/driver.js";
import type { LoopRules } from "../agent/next-action.js";
import { ModelFailure } from "../models/failure.js";
import { Suspension } from "../tasks/task-control.js";
import type { PendingCall } from "../tasks/transcript.js";
import { cancelRemoteWork } from "./cancel.js";
import { answerText, messageText, textOfContent, workflowArgs } from "./content.js";
import { serveQuestion, warnOfUnusedAnswer } from "./questions.js";
import { Retries } from "./retries.js";
import { TaskWatcher } from "./task-watcher.js";

const CHECK_FOR_PAUSE_MS = 200;
/** How long an interrupted agent still waits to be told its task's id, which it needs in order to cancel the task. */
const ACKNOWLEDGE_MS = 5000;

const ENDINGS: Record<string, string> = { failed: "has failed", rejected: "was rejected", canceled: "was cancelled" };

function delayed(signal: AbortSignal, ms: number): AbortSignal {
  const later = new AbortController();
  signal.addEventListener("abort", () => setTimeout(() => later.abort(), ms).unref(), { once: true });
  return later.signal;
}

/**
 * Runs an agent as a task of a remote agent, over A2A. Each step is recorded before it is taken, and the next follows
 * from the transcript alone. So a lost connection is handled as a crash is: by attaching to the same task again.
 */
export class RemoteDriver implements AgentDriver {
  private readonly agent: Agent;
  private readonly remote: RemoteAgent;
  private readonly watcher: TaskWatcher;
  private readonly retries = new Retries();
  private connection: RemoteConnection | undefined;
  /** A pause waits for this, so that the task's id is recorded. */
  private isSending = false;

  constructor(agent: Agent, remote: RemoteAgent) {
    this.agent = agent;
    this.remote = remote;
    this.watcher = new TaskWatcher(agent);
  }

  get isAwaitingReply(): boolean {
    return this.open !== undefined;
  }

  /** A remote task says by itself that it has finished, and a workflow would only do all of its work again. */
  get rules(): Partial<LoopRules> {
    const sent = this.agent.transcript.entries.findLast((entry) => entry.kind === "remote" && entry.step === "message");
    return { acceptsEmpty: true, ...(sent?.isWorkflow && { attempts: 1 }) };
  }

  async ask(): Promise<void> {
    const { transcript } = this.agent;
    const { last } = transcript;
    // A crash came between the task's failure and the agent's end.
    if (last?.kind === "remote" && last.step === "closed" && last.error) throw new ModelFailure("refused", last.error);
    const checks = setInterval(() => this.suspendIfPaused(), CHECK_FOR_PAUSE_MS);
    try {
      for (;;) {
        try {
          return await this.advance();
        } catch (error) {
          await this.recover(error);
        }
      }
    } finally {
      clearInterval(checks);
    }
  }

  /** Only a session's role that was local before can have left one. */
  resolveToolCall({ call }: PendingCall): Promise<void> {
    return this.agent.transcript.addResult(call, { output: "A remote agent has only its own tools.", isError: true });
  }

  async close(): Promise<void> {
    this.watcher.close();
    await this.connection?.close();
  }

  private get open(): OpenMessage | undefined {
    return openMessageOf(this.agent.transcript.entries);
  }

  private get answeredKey(): string {
    return `answered/${this.remote.endpoint}`;
  }

  /** The remote task goes on without us, so a pause need not wait for its end. */
  private suspendIfPaused(): void {
    const { control } = this.agent;
    try {
      if (!this.isSending) control.throwIfShouldStop();
    } catch (error) {
      if (error instanceof Suspension) control.suspend(error.wait);
    }
  }

  /** Records the reply, or closes an earlier attempt's message, after which the loop asks again. */
  private async advance(): Promise<void> {
    const { run, transcript, control } = this.agent;
    const { RemoteConnection } = await import("../../project/remote-agents/connection.js");
    const connection = (this.connection ??= await RemoteConnection.open(this.remote, control.signal));
    await run.writer.emit(this.answeredKey, { type: "provider.answered", provider: remoteName(this.remote) });
    const { open } = this;
    if (open?.isSuperseded) return this.discard(open);
    const { pass } = run.writer;
    const isInherited = open !== undefined && (open.isAbandoned === true || open.pass !== pass);
    const found = await (open?.task
      ? this.attach(connection, open.task.taskId, isInherited)
      : this.send(connection, open));
    if (Array.isArray(found)) return this.reply(found);
    if (!found || (isInherited && found.state in ENDINGS)) return transcript.add({ kind: "remote", step: "closed" });
    if (!open?.task || isInherited)
      await transcript.add({ kind: "remote", step: "task", pass, taskId: found.id, contextId: found.contextId });
    return this.follow(connection, found);
  }

  /** No new task is started while the one that it replaces is known to be there, and may be working. */
  private async discard(open: OpenMessage): Promise<void> {
    const { run, transcript } = this.agent;
    if (open.hasFailed) return transcript.add({ kind: "remote", step: "closed" });
    await cancelRemoteTask(run.setup.roles, open).catch((error: unknown) => {
      if (!open.task || open.endpoint !== this.remote.endpoint) return run.writer.warn(messageOf(error));
      throw new ModelFailure("refused", `The agent cannot start again yet. ${messageOf(error)}`);
    });
    await transcript.add({ kind: "remote", step: "closed" });
  }

  /** Resolves with `undefined` if the task is an earlier attempt's, and the server has forgotten it. */
  private attach(connection: RemoteConnection, id: string, isInherited: boolean): Promise<RemoteTask | undefined> {
    return this.watcher.get(connection, id).catch((error: unknown) => {
      const isSameServer = this.open?.endpoint === this.remote.endpoint;
      if (isInherited && hasFault(error, "unknown-task") && (isSameServer || this.open?.hasFailed)) return undefined;
      throw error;
    });
  }

  /** `open` is a message that may have arrived already. If the server lists no task for it, it is sent with the same id. */
  private async send(connection: RemoteConnection, open: OpenMessage | undefined): Promise<RemoteTask | Content[]> {
    const { run, role, transcript, control } = this.agent;
    const found = open && (await connection.find(open.messageId, control.signal));
    if (found) return found;
    const messageId = open?.messageId ?? randomUUID();
    const { endpoint } = this.remote;
    const { conversation } = transcript;
    const before = conversation
      .slice(0, conversation.findLastIndex(({ kind }) => kind === "reply") + 1)
      .findLast((entry) => entry.kind === "remote" && entry.step === "task");
    const context = before && { contextId: before.contextId, referenceTaskIds: [before.taskId] };
    const isWorkflow = connection.isWorkflow || undefined;
    const text = (isWorkflow ? workflowArgs : messageText)(this.agent);
    if (isWorkflow && role.prompt !== "")
      await run.writer.warn(`The role ${role.name} calls a workflow, which takes only args, so its body is not sent.`);
    control.signal.throwIfAborted();
    this.isSending = true;
    try {
      if (!open)
        await transcript.add({
          kind: "remote",
          step: "message",
          pass: run.writer.pass,
          endpoint,
          messageId,
          isWorkflow,
        });
      return await connection.send({ messageId, text, ...context }, delayed(control.signal, ACKNOWLEDGE_MS));
    } catch (error) {
      this.retries.noteFailedSend(error);
      const isTurnedDown = hasFault(error, "refused") || (!open && hasFault(error, "token", "bad-request", "unusable"));
      if (isTurnedDown) await transcript.add({ kind: "remote", step: "closed" });
      throw error;
    } finally {
      this.isSending = false;
    }
  }

  private async follow(connection: RemoteConnection, first: RemoteTask): Promise<void> {
    let task = first;
    await warnOfUnusedAnswer(this.agent, task);
    while (!isTerminal(task.state)) {
      if (task.state === "auth-required")
        throw new ModelFailure("key", this.describe(task, "needs authorization, which must be given outside stepflow"));
      const served = task.state === "input-required" ? await serveQuestion(this.agent, connection, task) : undefined;
      task = served ?? (await this.watcher.next(connection, task.id));
      this.retries.reset();
    }
    if (task.state !== "completed") return this.fail(this.describe(task, ENDINGS[task.state] ?? task.state));
    const { run, task: own } = this.agent;
    if (task.isOutputOld)
      await run.writer.warn(
        `"${own.options.label}" has completed with no result, so its answer is its last message, which may only be about its progress.`,
      );
    return this.reply(task.output);
  }

  private describe({ id, status }: RemoteTask, what: string): string {
    const reason = excerpt(this.agent.run.keyMask.text(textOfContent(status)).trim(), 2000);
    return `The remote task ${headline(id, 200)} at ${this.remote.endpoint} ${what}${reason ? `: ${reason}` : "."}`;
  }

  private async reply(content: Content[]): Promise<void> {
    const { run, task, transcript, rules } = this.agent;
    const files = content.flatMap((one) => (one.kind === "file" && !one.url ? one.name : []));
    if (files.length > 0)
      await run.writer.warn(`"${task.options.label}" has sent files, which its answer leaves out: ${someOf(files)}`);
    const parts = [{ type: "text", text: answerText(content, rules.schema) } as const];
    await transcript.add({ kind: "reply", model: remoteName(this.remote), parts, finish: "stop", usage: NO_USAGE });
    this.retries.reset();
  }

  private async fail(error: string): Promise<never> {
    await this.agent.transcript.add({ kind: "remote", step: "closed", error });
    throw new ModelFailure("refused", error);
  }

  /** Returns when it is time for another try, and throws if there is to be none. */
  private async recover(error: unknown): Promise<void> {
    const { run, transcript, control } = this.agent;
    control.signal.throwIfAborted();
    if (!(error instanceof RemoteError)) throw error;
    if (error.fault === "token") throw new ModelFailure("key", error.message);
    const { task, endpoint } = this.open ?? {};
    if (error.fault === "unknown-task" && task) {
      const lost = `The remote agent at ${this.remote.endpoint} does not know the task ${headline(task.taskId, 200)}`;
      const cause = endpoint === this.remote.endpoint ? ". It may have been restarted" : `, which began at ${endpoint}`;
      return this.fail(`${lost}${cause}. A retry starts the work again, if the task is still unknown.`);
    }
    const hasAnswered =
      run.writer.hasEmitted(this.answeredKey) || transcript.entries.some(({ kind }) => kind === "remote");
    const delayMs = this.retries.delayAfter(error, { hasTask: task !== undefined, hasAnswered });
    if (delayMs === undefined) {
      if (task) await cancelRemoteWork(this.agent);
      const fix = error.fault === "unreachable" ? " Check the a2a.endpoint, and that the server runs." : "";
      throw new ModelFailure("refused", error.message + fix);
    }
    if (this.retries.isLasting) await run.writer.warn(`${error.message} Trying again.`);
    // The server may come back with another card.
    await this.connection?.close();
    this.connection = undefined;
    await sleep(delayMs, undefined, { signal: control.signal });
  }
}
