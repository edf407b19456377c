import { EventEmitter, once } from "node:events";
import { Readable, Writable } from "node:stream";
import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import {
  type AgentCapabilities,
  client,
  ndJsonStream,
  PROTOCOL_VERSION,
  type PromptResponse,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionModeState,
  type SessionUpdate,
  type ToolCallUpdate,
} from "@agentclientprotocol/sdk/unstable";
import { packageInfo } from "../../project/paths.js";
import { messageOf } from "../../protocol/errors.js";
import type { CliProcess } from "./process.js";

/** Some CLIs replay a loaded session's history only after they have answered `session/load`. */
const REPLAY_PAUSE_MS = 300;
/** How long to wait for the CLI's last output after it exits, in case a child process keeps the pipe open. */
const AFTER_EXIT_MS = 200;

export type PermissionDecision = "allow" | "reject" | "cancel";

export type CliEvent =
  | { kind: "update"; update: SessionUpdate }
  | { kind: "request"; toolCall: ToolCallUpdate; answer: (decision: PermissionDecision) => void }
  | { kind: "end"; response: PromptResponse }
  | { kind: "failure"; error: unknown };

/** Never picks "allow always", after which the CLI would stop asking. */
function outcomeOf(decision: PermissionDecision, { options }: RequestPermissionRequest): RequestPermissionResponse {
  const kinds = { allow: ["allow_once"], reject: ["reject_once", "reject_always"], cancel: [] }[decision];
  const [option] = kinds.flatMap((wanted) => options.filter(({ kind }) => kind === wanted));
  return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
}

/**
 * The ACP connection to one session of a coding CLI. Its events are queued, so the CLI can keep running while the agent
 * is suspended.
 */
export class Connection {
  readonly process: CliProcess;
  session = "";
  private readonly rpc: ReturnType<ReturnType<typeof client>["connect"]>;
  private readonly events: CliEvent[] = [];
  private readonly arrivals = new EventEmitter();
  private capabilities: AgentCapabilities = {};

  constructor(process: CliProcess) {
    this.process = process;
    const { stdin, stdout } = process.child;
    this.rpc = client({ name: packageInfo().name })
      .onNotification("session/update", ({ params: { sessionId, update } }) => {
        if (sessionId === this.session) this.add({ kind: "update", update });
      })
      .onRequest("session/request_permission", async ({ params }) => {
        const decision = await new Promise<PermissionDecision>((answer) =>
          this.add({ kind: "request", toolCall: params.toolCall, answer }),
        );
        return outcomeOf(decision, params);
      })
      .connect(ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>));
    void process.exited.then(() => sleep(AFTER_EXIT_MS)).then(() => this.rpc.close());
  }

  get isClosed(): boolean {
    return this.rpc.signal.aborted;
  }

  get canContinue(): boolean {
    return Boolean(this.capabilities.sessionCapabilities?.resume ?? this.capabilities.loadSession);
  }

  /**
   * Continues the `earlier` session, or else starts a new one. Returns the reason if `earlier` could not be continued.
   */
  async open(cwd: string, mode: string | undefined, earlier: string | undefined): Promise<string | undefined> {
    const { agent } = this.rpc;
    const { name, version } = packageInfo();
    const initialized = await agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientInfo: { name, version },
      // Otherwise some CLIs put their warnings into the agent's reply.
      clientCapabilities: { session: { notices: {} } },
    });
    if (initialized.protocolVersion !== PROTOCOL_VERSION)
      throw new Error(
        `it speaks version ${initialized.protocolVersion} of the protocol, and stepflow version ${PROTOCOL_VERSION}`,
      );
    this.capabilities = initialized.agentCapabilities ?? {};
    const continued = earlier === undefined ? undefined : await this.continue(cwd, earlier).catch(messageOf);
    const { sessionId, modes } =
      typeof continued === "object" ? continued : await agent.request("session/new", { cwd, mcpServers: [] });
    this.session = sessionId;
    if (mode !== undefined && modes?.currentModeId !== mode)
      await agent.request("session/set_mode", { sessionId, modeId: mode });
    return typeof continued === "string" ? continued : undefined;
  }

  /** Begins a turn, whose last event is an `end` or a `failure`. */
  prompt(text: string): void {
    const ended = this.rpc.agent.request("session/prompt", {
      sessionId: this.session,
      prompt: [{ type: "text", text: text.toWellFormed() }],
    });
    void ended
      .then(
        (response): CliEvent => ({ kind: "end", response }),
        (error: unknown): CliEvent => ({ kind: "failure", error }),
      )
      // The SDK settles a request before it has handled the notifications that came with the response.
      .then(async (event) => this.add(await nextTick(event)));
  }

  cancel(): void {
    this.rpc.agent.notify("session/cancel", { sessionId: this.session }).catch(() => undefined);
  }

  /** Waits for the oldest event, which stays in the queue until `drop` is called. */
  async peek(signal: AbortSignal): Promise<CliEvent> {
    signal.throwIfAborted();
    if (this.events.length === 0) await once(this.arrivals, "event", { signal });
    return this.events[0] as CliEvent;
  }

  drop(): void {
    this.events.shift();
  }

  private add(event: CliEvent): void {
    this.events.push(event);
    this.arrivals.emit("event");
  }

  private async continue(
    cwd: string,
    sessionId: string,
  ): Promise<{ sessionId: string; modes?: SessionModeState | null }> {
    if (!this.canContinue) throw new Error("it offers neither session/resume nor session/load");
    const { agent } = this.rpc;
    const params = { sessionId, cwd, mcpServers: [] };
    if (this.capabilities.sessionCapabilities?.resume)
      return { ...(await agent.request("session/resume", params)), sessionId };
    this.session = sessionId;
    try {
      return { ...(await agent.request("session/load", params)), sessionId };
    } finally {
      // Discards the replayed history, which is in the transcript already.
      do await sleep(REPLAY_PAUSE_MS);
      while (this.events.splice(0).length > 0);
    }
  }
}
