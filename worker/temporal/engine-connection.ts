import { isDeepStrictEqual } from "node:util";
import { NativeConnection } from "@temporalio/worker";
import { connectionOptions } from "../../engine/connection.js";
import { ensureServer } from "../../engine/embedded/server.js";
import { runningServer } from "../../engine/embedded/state.js";
import type { EngineSettings } from "../../engine/settings.js";
import { serverHooks } from "../../host/client.js";

/** A worker's connection to the engine. It follows the embedded server, even when that comes back on another port. */
export class EngineConnection {
  native: NativeConnection;
  private readonly settings: EngineSettings;
  private options: ReturnType<typeof connectionOptions>;
  private serverPid = runningServer()?.pid;

  private constructor(settings: EngineSettings, options: EngineConnection["options"], native: NativeConnection) {
    this.settings = settings;
    this.options = options;
    this.native = native;
  }

  static async open(settings: EngineSettings, address: string): Promise<EngineConnection> {
    const options = connectionOptions(settings, address);
    return new EngineConnection(settings, options, await NativeConnection.connect(options));
  }

  /** Whether a connection that a spare opened in advance is the one that its run would open. */
  fits(settings: EngineSettings, address: string): boolean {
    const wanted = [settings, connectionOptions(settings, address), runningServer()?.pid];
    return isDeepStrictEqual([this.settings, this.options, this.serverPid], wanted);
  }

  /** Starts the embedded server again if it has died, and says whether it is a new one. The SDK itself waits for a cluster. */
  async repair(): Promise<boolean> {
    if (this.settings.address !== null) return false;
    const { address, pid } = await ensureServer(this.settings, serverHooks());
    const options = connectionOptions(this.settings, address);
    if (address !== this.options.address) this.native = await NativeConnection.connect(options);
    const isNew = pid !== this.serverPid;
    this.options = options;
    this.serverPid = pid;
    return isNew;
  }
}
