// The dashboard's process. The host starts it, and it exits once no page has been open for a while.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK } from "../../engine/ports.js";
import { loadEngineSettings } from "../../engine/settings.js";
import { connectToHost } from "../../host/client.js";
import type { DashboardApi } from "../../host/dashboard/api.js";
import { dashboardLock, readDashboardRecord } from "../../host/dashboard/record.js";
import { runningHost, thisInstallation } from "../../host/record.js";
import { requestHandler } from "./http.js";
import { DashboardState } from "./state.js";

/** A browser lets a page in a background tab ask only once a minute. */
const SHORTEST_IDLE_MS = 3 * 60_000;
/** Gives `engine stop`, which ends the host first, time to end this process before it starts another host. */
const RECONNECT_DELAY_MS = 500;

const installation = thisInstallation();
const idleMs = Math.max(SHORTEST_IDLE_MS, loadEngineSettings().settings.embedded.idle_minutes * 60_000);
if (!dashboardLock().tryAcquire("command", { isAdvisory: true })) process.exit();
// `engine stop` has ended the host, and came too early to find this process.
if (!runningHost()) process.exit();
process.stderr.on("error", () => undefined);

const server = createServer();
const state = await DashboardState.listen(server);
const idle = setTimeout(() => void state.close().finally(() => process.exit()), idleMs);
server.on(
  "request",
  requestHandler(state, () => idle.refresh()),
);

const served: DashboardApi = {
  adopt: (environment) => state.adopt(environment),
  async url() {
    idle.refresh();
    return `http://${LOOPBACK}:${state.port}/?token=${await state.token()}`;
  },
};

for (; ; await sleep(RECONNECT_DELAY_MS)) {
  // stepflow's home has been removed, so no command could end this process.
  if (!readDashboardRecord()) process.exit();
  try {
    const { host, socket } = await connectToHost({ served, isAnyInstallation: true });
    await Promise.all([once(socket, "close"), host.registerDashboard(installation, state.environment ?? null)]);
  } catch (error) {
    console.error(error);
    await sleep(10 * RECONNECT_DELAY_MS);
  }
}
