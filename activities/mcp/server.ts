import { mkdirSync } from "node:fs";
import type { CallToolResult, Client, Tool as Listing } from "@modelcontextprotocol/client";
import { loadClaudeSetup, mcpServersOf } from "../../project/claude/setup.js";
import { loadConfig } from "../../project/config/config.js";
import type { JobFolder } from "../../project/jobs.js";
import { messageOf } from "../../protocol/errors.js";
import { headline } from "../../protocol/text.js";
import { stderrTail } from "../jobs/helpers.js";
import type { RunContext } from "../run-context.js";

/** A failure to start is remembered this long, so that a broken server does not delay every agent. */
const RETRY_AFTER_MS = 60_000;

export const OUTCOME_UNKNOWN =
  "Its outcome is unknown: it may or may not have taken effect. It was not repeated. Check before you call it again.";

interface Connection {
  client: Client;
  timeoutMs: number;
}

const sdk = (): Promise<typeof import("./connection.js")> => import("./connection.js");

function reasonOf(error: unknown): string {
  return headline(messageOf(error instanceof TypeError ? (error.cause ?? error) : error), 300).replace(/\.$/, "");
}

/** One MCP server, shared by all of a worker's agents. It is started on demand, and restarted if it has died. */
export class McpServer {
  readonly name: string;
  private readonly run: RunContext;
  private readonly job: JobFolder;
  private connection: Promise<Connection> | undefined;
  private listing: Promise<Listing[]> | undefined;

  constructor(run: RunContext, name: string) {
    this.name = name;
    this.run = run;
    // Several of a fleet's activity workers may be on one machine.
    this.job = run.folder.job("mcp", encodeURIComponent(name) + (run.folder.fleet() ? `.${process.pid}` : ""));
  }

  /** If the server cannot be reached, this warns and returns no tools. */
  tools(): Promise<Listing[]> {
    const forget = (): void => {
      this.listing = undefined;
    };
    this.listing ??= this.connect()
      .then(({ client, timeoutMs }) => client.listTools(undefined, { timeout: timeoutMs }))
      .then(({ tools }) => tools)
      .catch(async (error: unknown) => {
        setTimeout(forget, RETRY_AFTER_MS).unref();
        await this.run.writer.warn(`Agents go without the tools mcp__${this.name}__*. ${messageOf(error)}`);
        return [];
      });
    return this.listing;
  }

  /** `beforeSending` runs just before the call is sent, and not at all if connecting fails. */
  async call(
    params: { name: string; arguments: Record<string, unknown> },
    signal: AbortSignal,
    beforeSending: () => Promise<void>,
  ): Promise<CallToolResult> {
    const { client, timeoutMs } = await this.connect();
    signal.throwIfAborted();
    await beforeSending();
    try {
      return await client.callTool(params, { signal, timeout: timeoutMs });
    } catch (error) {
      if ((await sdk()).isErrorResponse(error)) throw error;
      throw new Error(`The MCP server ${this.name} gave no answer (${reasonOf(error)}). ${OUTCOME_UNKNOWN}`);
    }
  }

  private connect(): Promise<Connection> {
    this.connection ??= this.open().catch(async (error: unknown) => {
      this.connection = undefined;
      throw new Error(
        `The MCP server ${this.name} cannot be reached (${reasonOf(error)}).${await stderrTail(this.job)}`,
      );
    });
    return this.connection;
  }

  private async open(): Promise<Connection> {
    const { run, job } = this;
    const claude = loadClaudeSetup({ cwd: run.cwd, pluginDirs: run.setup.pluginDirs });
    const settings = mcpServersOf(loadConfig(run.cwd).config, claude).get(this.name);
    if (!settings) throw new Error("the config no longer has it");
    const data = settings.env?.["CLAUDE_PLUGIN_DATA"];
    if (data) mkdirSync(data, { recursive: true });
    const client = await (await sdk()).connect({
      run,
      job,
      settings,
      onClosed: () => {
        this.connection = undefined;
      },
      onToolsChanged: () => {
        this.listing = undefined;
      },
    });
    return { client, timeoutMs: settings.tool_timeout_sec * 1000 };
  }
}
