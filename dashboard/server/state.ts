import { hash, randomBytes } from "node:crypto";
import type { Server } from "node:http";
import pLimit from "p-limit";
import { listenOnFreePort } from "../../engine/ports.js";
import { type DashboardRecord, readDashboardRecord, writeDashboardRecord } from "../../host/dashboard/record.js";
import { adoptEnvironment, plainEnvironment, type RunEnvironment } from "../../host/environment.js";

/** Each process makes one token. Those of its last few predecessors stay valid, for the pages that are still open. */
const KEPT_TOKENS = 20;
const PLAIN_VARIABLES = ["HOME", "PATH", "LANG", "TEMPORAL_ADDRESS", "TEMPORAL_NAMESPACE"];

/** The dashboard's port, its tokens and the environment that it acts with. */
export class DashboardState {
  /** That of the latest `stepflow dashboard`. Unset if this process and the host have both died since. */
  environment: RunEnvironment | undefined;
  private readonly record: DashboardRecord;
  private readonly writes = pLimit(1);
  private readonly ownToken = randomBytes(24).toString("base64url");

  private constructor(record: DashboardRecord) {
    this.record = record;
    adoptEnvironment(this.plainEnvironment);
  }

  /** Listens on the port that it had before, if that is free. */
  static async listen(server: Server): Promise<DashboardState> {
    const before = readDashboardRecord();
    const port = await listenOnFreePort(server, before?.port ?? 0);
    // Open pages have been sending their tokens to whatever has taken the old port.
    const tokenDigests = port === before?.port ? before.tokenDigests : [];
    const state = new DashboardState({ port, tokenDigests, isInUse: true, variables: before?.variables ?? {} });
    await state.save();
    return state;
  }

  get port(): number {
    return this.record.port;
  }

  /** Enough for the commands that start no work. */
  get plainEnvironment(): RunEnvironment {
    return plainEnvironment(this.record.variables);
  }

  adopt(environment: RunEnvironment): void {
    this.environment = environment;
    this.record.variables = Object.fromEntries(PLAIN_VARIABLES.map((name) => [name, environment.variables[name]]));
    adoptEnvironment(environment);
  }

  async token(): Promise<string> {
    const { record, ownToken } = this;
    record.tokenDigests = [...new Set([...record.tokenDigests, hash("sha256", ownToken)])].slice(-KEPT_TOKENS);
    await this.save();
    return ownToken;
  }

  accepts(token: string): boolean {
    return this.record.tokenDigests.includes(hash("sha256", token));
  }

  /** Tells the host not to start another process. */
  close(): Promise<void> {
    this.record.isInUse = false;
    return this.save();
  }

  private save(): Promise<void> {
    return this.writes(() => writeDashboardRecord(this.record));
  }
}
