import { execFile } from "node:child_process";
import { promisify } from "node:util";
import {
  endServer,
  engineLock,
  enginePath,
  recordedServer,
  type ServerLaunch,
  SHUTDOWN_GRACE_MS,
  START_TIMEOUT_MS,
} from "../engine/embedded/state.js";
import { listWorkers } from "../engine/workers.js";
import { endProcess, isAlive, listProcesses, type ProcessIdentity, variableOf } from "../project/system/processes.js";
import { SEARCH_ATTRIBUTES } from "../protocol/runs/executions.js";

/** Sets the retention. It also adds the search attributes, which the server's own flags do only for a new database. */
async function configure({ server, program, namespace, retentionDays }: ServerLaunch): Promise<void> {
  const attributes = Object.values(SEARCH_ATTRIBUTES).flatMap(({ name }) => ["--name", name, "--type", "Keyword"]);
  for (const command of [
    ["search-attribute", "create", ...attributes],
    ["namespace", "update", "--retention", `${retentionDays * 24}h`],
  ]) {
    const args = ["operator", ...command, "--address", server.address, "--namespace", namespace];
    await promisify(execFile)(program, args, { env: { HOME: enginePath() } }).catch(console.error);
  }
}

/** Makes sure that no embedded server is left running that nothing uses. */
export class ServerMonitor {
  /** For each server, when it was last seen ready. `launch` is kept until it has been configured. */
  private readonly servers = new Map<ProcessIdentity, { readyAt: number; launch?: ServerLaunch }>();

  constructor() {
    // A server whose record was deleted while there was no host is known by its home folder.
    const unrecorded = listProcesses().filter(({ pid }) => variableOf(pid, "HOME") === enginePath());
    for (const server of [recordedServer() ?? [], unrecorded].flat())
      this.servers.set(server, { readyAt: performance.now() });
  }

  /** Whether a server is on its way up or down, so the host must stay. */
  get isBusy(): boolean {
    return this.servers.size > 0 && recordedServer()?.isReady === false;
  }

  add(launch: ServerLaunch): void {
    this.servers.set(launch.server, { readyAt: performance.now(), launch });
  }

  /** Ends a server whose folder was removed, or whose start or stop was cut short. Nothing else would end it. */
  async check(): Promise<void> {
    for (const [server, state] of this.servers) {
      const recorded = recordedServer();
      if (recorded?.pid === server.pid && recorded.isReady) {
        state.readyAt = performance.now();
        if (state.launch) void configure(state.launch);
        state.launch = undefined;
      } else if (recorded?.pid !== server.pid || performance.now() - state.readyAt > START_TIMEOUT_MS) {
        await endProcess(server, SHUTDOWN_GRACE_MS);
      }
      if (!isAlive(server)) this.servers.delete(server);
    }
  }

  /** Stops the server, unless a worker has just started. */
  async stopIfUnused(): Promise<void> {
    if (this.servers.size === 0) return;
    await engineLock().hold(async () => {
      if (listWorkers().length === 0) await endServer();
    });
  }
}
