import type { Socket } from "node:net";
import { packagePath } from "../../project/paths.js";
import { hasExited, spawnDetached } from "../../project/system/processes.js";
import { waitUntil, withTimeout } from "../../project/system/wait.js";
import type { RunEnvironment } from "../environment.js";
import { hostPath, thisInstallation } from "../record.js";
import type { Remote } from "../rpc.js";
import type { HostService } from "../service.js";
import type { DashboardApi } from "./api.js";
import { dashboardLock, endDashboard, readDashboardRecord } from "./record.js";

/** A process that takes longer than this to register or to answer is frozen. */
const ANSWER_TIMEOUT_MS = 15_000;
const TRIES = 3;
/** A process that keeps dying is started no more often than this. */
const REVIVE_EVERY_MS = 2000;

interface DashboardLink {
  api: Remote<DashboardApi>;
  socket: Socket;
}

/**
 * Starts the dashboard's process, and another when it dies. That process reads whole runs, which would hold the host
 * up. Like a worker, it outlives a host that crashes, and gives the next one its environment.
 */
export class DashboardSupervisor implements HostService {
  private link: DashboardLink | undefined;
  private environment: RunEnvironment | undefined;
  private starting: Promise<void> | undefined;
  private shouldRevive = true;
  private startedAt = -Infinity;

  /** A dashboard that has registered keeps the host by its connection. */
  get isBusy(): boolean {
    return this.starting !== undefined;
  }

  check(): void {
    if (!this.shouldRevive || performance.now() - this.startedAt < REVIVE_EVERY_MS) return;
    this.shouldRevive = false;
    if (!this.link && readDashboardRecord()?.isInUse) this.start().catch(console.error);
  }

  async open(environment: RunEnvironment): Promise<string> {
    for (let tries = 0; tries < TRIES; tries++) {
      if (!this.link) await this.start();
      this.environment = environment;
      const { api } = this.link ?? {};
      const answer = api?.adopt(environment).then(() => api.url());
      const url = answer && (await withTimeout(answer, ANSWER_TIMEOUT_MS).catch(console.error));
      if (url) return url;
      await endDashboard();
    }
    throw new Error(`The dashboard does not start. ${hostPath("host.log")} may say why.`);
  }

  register(link: DashboardLink, installation: string, environment: RunEnvironment | null): void {
    this.environment ??= environment ?? undefined;
    link.socket.once("close", () => {
      if (this.link === link) this.link = undefined;
      this.shouldRevive = true;
    });
    if (installation !== thisInstallation()) return void endDashboard().catch(console.error);
    this.link = link;
    if (this.environment) link.api.adopt(this.environment).catch(console.error);
  }

  private start(): Promise<void> {
    this.startedAt = performance.now();
    this.starting ??= this.launch().finally(() => {
      this.starting = undefined;
    });
    return this.starting;
  }

  private async launch(): Promise<void> {
    const waitForLink = (isGone: () => boolean): Promise<boolean> =>
      waitUntil(() => this.link !== undefined || isGone(), ANSWER_TIMEOUT_MS);
    // One that an earlier host started is about to register.
    await waitForLink(() => !dashboardLock().holder());
    if (this.link) return;
    await endDashboard();
    const main = packagePath("dist", "dashboard", "server", "main.js");
    const child = await spawnDetached(process.execPath, [main], {
      log: hostPath("host.log"),
      cwd: "/",
      env: process.env,
    });
    await waitForLink(() => hasExited(child));
  }
}
