import { Socket } from "node:net";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Assignment, ParentApi, WorkerApi } from "../host/api.js";
import { connectToHost } from "../host/client.js";
import { connectRpc, type Remote } from "../host/rpc.js";
import { identifySelf } from "../project/system/processes.js";
import { withTimeout } from "../project/system/wait.js";

/** Gives `engine stop`, which ends the host first, time to end this worker before it starts another host. */
const RECONNECT_DELAY_MS = 500;
/** A frozen host reads the message later. */
const LEAVING_TIMEOUT_MS = 200;

/** A worker's connection to the process that started it: the host, or a fleet member. */
export class ParentLink {
  readonly assignment: Promise<Assignment>;
  /** The calls that this worker answers. The code that serves the run adds its own once it is loaded. */
  readonly handlers: Partial<WorkerApi> & Pick<WorkerApi, "assign" | "deliver">;
  /** Called when a fleet member has gone. Its workers go with it, and Temporal gives their work to another. */
  onMemberLost: () => void = () => process.exit();
  /** Set once the worker is on its way out, so that it starts no host. */
  private isLeaving = false;
  readonly parent: Remote<ParentApi>;
  private host: Pick<Remote<ParentApi>, "leaving"> | undefined;
  private assigned: Assignment | undefined;
  private confirm = (): void => undefined;

  constructor() {
    let take: (assignment: Assignment) => void;
    this.assignment = new Promise((resolve) => {
      take = resolve;
    });
    this.handlers = {
      assign: (assignment) =>
        new Promise((resolve) => {
          [this.assigned, this.confirm] = [assignment, resolve];
          take(assignment);
        }),
      // A workflow reads the stored messages when it starts.
      deliver: () => Promise.resolve(undefined),
    };
    const socket = new Socket({ fd: 3 });
    this.parent = connectRpc<ParentApi>(socket, this.handlers);
    socket.on("close", () => void this.reconnect());
  }

  get isAssigned(): boolean {
    return this.assigned !== undefined;
  }

  /** Answers the parent's `assign` call. */
  async confirmAssignment(): Promise<void> {
    this.confirm();
    await nextTurn();
  }

  /** Tells the parent that the exit which follows is no crash. */
  async announceExit(): Promise<void> {
    this.isLeaving = true;
    await withTimeout((this.host ?? this.parent).leaving(), LEAVING_TIMEOUT_MS).catch(() => undefined);
  }

  /** The host may be killed or replaced at any time. The next one gets the run's environment from this worker. */
  private async reconnect(): Promise<void> {
    const { assigned } = this;
    if (!assigned) process.exit();
    if (assigned.kind !== "local") return this.onMemberLost();
    await sleep(RECONNECT_DELAY_MS);
    if (this.isLeaving) return;
    try {
      const { host, socket } = await connectToHost({ served: this.handlers, isAnyInstallation: true });
      this.host = host;
      socket.on("close", () => void this.reconnect());
      await host.register(identifySelf(), assigned).catch(() => undefined);
    } catch {
      // As on a full disk. The run goes on without a host meanwhile.
      void this.reconnect();
    }
  }
}
