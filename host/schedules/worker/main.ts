// A schedule worker: the host's process for the schedules of one engine. It spares the host Temporal's SDK.
import { Socket } from "node:net";
import { storedSchedules } from "../../../project/schedules/store.js";
import { retryForever } from "../../../project/system/wait.js";
import { askHost } from "../../client.js";
import { adoptEnvironment } from "../../environment.js";
import { connectRpc } from "../../rpc.js";
import { environmentOf, type ScheduleWorkerApi, type Supplies } from "../api.js";
import type { EngineSchedules } from "./engine-schedules.js";
import { exitNow } from "./exit.js";
import { Firings } from "./firings.js";

let supplies: Supplies = {};
let engine: EngineSchedules | undefined;
const firings = new Firings((id) => environmentOf(supplies, id));

const api: ScheduleWorkerApi = {
  keep(latest) {
    supplies = latest;
  },
  async sync(ids) {
    const environment = environmentOf(supplies, ids[0] ?? "");
    if (!engine && environment) {
      adoptEnvironment(environment);
      engine = await (await import("./engine-schedules.js")).EngineSchedules.open(firings);
    }
    return (await engine?.sync(ids)) ?? { kind: "synced", problems: {} };
  },
};

/** Gives the environments to the next host, which starts a worker of its own build. Starts that host if necessary. */
async function handOver(): Promise<void> {
  const give = async (): Promise<void> => {
    // STEPFLOW_HOME may have been removed, and a new host would create it again.
    if (storedSchedules().stored.some(({ schedule }) => environmentOf(supplies, schedule.id)))
      await askHost((host) => host.handOverSchedules(supplies), { isAnyInstallation: true });
  };
  let lastError = "";
  await retryForever(give, (error) => {
    if (String(error) !== lastError) console.error(error);
    lastError = String(error);
  });
  exitNow();
}

// The log may be on a full disk.
process.stderr.on("error", () => undefined);
// A firing that is under way is in this process's group. It must not start the engine again after `engine stop`.
process.on("SIGTERM", () => process.kill(-process.pid, "SIGKILL"));
const socket = new Socket({ fd: 3 });
connectRpc(socket, api);
socket.on("close", () => void handOver());
