import { engineStatus, prepareEngine, stopEngine } from "../../client/engine.js";
import { readSchedules } from "../../client/schedules/listing.js";
import { identify } from "../../client/sessions/listing.js";
import { UsageError } from "../../protocol/errors.js";
import { showInBrowser } from "../browser.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, say, showNotice } from "../terminal.js";

export function status({ json }: JsonFlag): void {
  const current = engineStatus();
  if (json) return printJson(current);
  const { server, host, workers } = current;
  print(
    server
      ? `The engine runs at ${server.address} (process ${server.pid}). Web UI: ${server.uiUrl}`
      : "The embedded engine is not running. It starts when a run needs it.",
    ...(host ? [`The host, which starts the workers, is process ${host.pid}.`] : []),
    ...workers.map(({ runId, pid }) => `Worker of ${runId} (process ${pid})`),
  );
}

export async function start(flags: JsonFlag): Promise<void> {
  const { cluster } = await prepareEngine(showNotice);
  if (cluster !== null) say(`Runs use the Temporal cluster at ${cluster}, so no server was started.`);
  if (cluster === null || flags.json) status(flags);
}

export async function stop({ json }: JsonFlag): Promise<void> {
  const active = readSchedules().schedules.filter(({ state }) => state === "active");
  const interrupted = await stopEngine();
  say(
    "The engine is stopped.",
    ...interrupted.map((runId) => `Ended the worker of ${runId}. To continue its work: stepflow resume ${runId}`),
    ...active.map(({ name }) => `The schedule ${name} no longer fires. To go on: stepflow schedule resume ${name}`),
  );
  if (json) status({ json });
}

export async function worker(): Promise<void> {
  const { joinFleet } = await import("../../client/fleet.js");
  const leaving = new AbortController();
  const leave = (): void => {
    if (leaving.signal.aborted) process.exit();
    say("Leaving, once the model calls in flight have ended. The other workers go on with the runs.");
    leaving.abort();
  };
  process.on("SIGINT", leave).on("SIGTERM", leave);
  await joinFleet(process.cwd(), showNotice, leaving.signal);
  process.exit();
}

export async function ui(reference: string | undefined): Promise<void> {
  const runId = reference === undefined ? undefined : identify(process.cwd(), reference).id;
  const { cluster } = await prepareEngine(showNotice);
  const url = (await import("../../client/temporal-page.js")).temporalPage(runId);
  if (url === undefined)
    throw new UsageError(
      `Runs use the Temporal cluster at ${cluster}. Open its own web UI: a workflow's id there is the run's id.`,
    );
  await showInBrowser(url);
}
