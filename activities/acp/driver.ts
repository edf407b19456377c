import type { Agent, AgentDriver } from "../agent/driver.js";
import { ModelFailure } from "../models/failure.js";
import { recordCall, workspaceKey, workspaceKeys } from "../tasks/changes.js";
import { Suspension } from "../tasks/task-control.js";
import type { PendingCall } from "../tasks/transcript.js";
import { classifyCliFailure } from "./failure.js";
import { INTERRUPTED, promptFor, wasInterrupted } from "./prompt.js";
import { startCli } from "./start.js";
import { NO_RESULT } from "./steps.js";
import { type Cli, Turn } from "./turn.js";

const MAX_TRIES = 3;
const WRITING_TOOLS = ["write_file", "edit_file", "run_command"];
/** Limits the CLI processes kept for agents that await approval. Those agents hold no concurrency slot. */
const MAX_WAITING = 16;

/** By task id: the turn that awaits a person's approval, and the transcript's length when it was suspended. */
const waiting = new Map<string, { cli: Cli; turn: Turn; entries: number }>();

/**
 * Runs an agent on a coding CLI, which calls its own model and runs its own tools. stepflow records the CLI's steps and
 * decides its permission requests.
 */
export class CliDriver implements AgentDriver {
  private readonly agent: Agent;
  private readonly name: string;
  private cli: Cli | undefined;
  /** The turn in progress. */
  private turn: Turn | undefined;
  private isWaiting = false;
  private failures = 0;

  constructor(agent: Agent, name: string) {
    this.agent = agent;
    this.name = name;
    const held = waiting.get(agent.task.id);
    waiting.delete(agent.task.id);
    // The CLI may have been killed meanwhile, or another activity worker may have continued the task.
    if (!held || held.cli.connection.isClosed || held.entries !== agent.transcript.entries.length) return;
    ({ cli: this.cli, turn: this.turn } = held);
    this.isWaiting = true;
  }

  async ask(withTools: boolean): Promise<void> {
    const { agent } = this;
    const { transcript } = agent;
    try {
      this.cli ??= await startCli(agent, this.name);
    } catch (error) {
      return this.tryAgainAfter(error);
    }
    const { model, connection } = this.cli;
    if (wasInterrupted(transcript.conversation))
      await transcript.add({ kind: "note", reason: "interrupted", text: INTERRUPTED });
    const prompt = promptFor(transcript.conversation, agent.system, connection.session);
    await transcript.add({ kind: "turn", model, session: connection.session });
    this.turn = new Turn(this.cli, withTools);
    await this.follow(this.cli, this.turn, prompt);
  }

  resolveToolCall({ call }: PendingCall): Promise<void> {
    return this.cli && this.turn ? this.follow(this.cli, this.turn) : this.agent.transcript.addResult(call, NO_RESULT);
  }

  async close(): Promise<void> {
    const { cli, turn, agent } = this;
    this.cli = undefined;
    this.turn = undefined;
    for (const [task, held] of waiting) if (held.cli.connection.isClosed) waiting.delete(task);
    if (cli && turn && this.isWaiting && (waiting.size < MAX_WAITING || !cli.connection.canContinue))
      waiting.set(agent.task.id, { cli, turn, entries: agent.transcript.entries.length });
    else await cli?.connection.process.end(turn ? "at once" : "gently");
  }

  /**
   * A CLI does not report its writes, so every change during its turn is attributed to it, unless its role is
   * read-only.
   */
  private async recordChanges<T>(work: () => Promise<T>): Promise<T> {
    const { run, role, workspace } = this.agent;
    if (role.tools.some((tool) => WRITING_TOOLS.includes(tool)))
      return recordCall(this.agent, workspaceKeys(workspace), work);
    await run.folder.changes.observe(workspaceKey(workspace));
    return work();
  }

  private async follow(cli: Cli, turn: Turn, prompt?: string): Promise<void> {
    this.isWaiting = false;
    const failed = await this.recordChanges(() => {
      if (prompt !== undefined) cli.connection.prompt(prompt);
      return turn.follow(this.agent);
    }).catch((error: unknown) => {
      this.isWaiting = error instanceof Suspension && error.wait.reason === "approval";
      throw error;
    });
    this.turn = undefined;
    if (failed) await this.tryAgainAfter(await classifyCliFailure(failed.error, cli.model, cli.connection));
    else this.failures = 0;
  }

  /**
   * Rethrows unless the error is retryable. On return the agent loop asks again, which restarts a CLI that has exited.
   */
  private async tryAgainAfter(error: unknown): Promise<void> {
    const { run, control } = this.agent;
    control.signal.throwIfAborted();
    if (!(error instanceof ModelFailure) || error.kind !== "broken" || ++this.failures >= MAX_TRIES) throw error;
    await run.writer.warn(`${error.message} Trying again.`);
    if (this.cli?.connection.isClosed) await this.close();
  }
}
