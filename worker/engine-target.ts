import { connectionOptions } from "../engine/connection.js";
import { runningServer } from "../engine/embedded/state.js";
import type { EngineSettings } from "../engine/settings.js";
import type { EngineTarget } from "./temporal/api.js";

export async function targetOf(settings: EngineSettings, address: string): Promise<EngineTarget> {
  const serverPid = settings.address === null ? runningServer()?.pid : undefined;
  return { namespace: settings.namespace, connection: await connectionOptions(settings, address), serverPid };
}
