// Gets a worker from its start to a running service.
import { preloadProviders } from "../activities/models/providers.js";
import { checkOnStart } from "../activities/staleness/run-checks.js";
import { enableInterpreter } from "../engine/bundle.js";
import { runningServer } from "../engine/embedded/state.js";
import { type EngineSettings, loadEngineSettings } from "../engine/settings.js";
import { RunWriter } from "../project/records/run-writer.js";
import { waitUntil } from "../project/system/wait.js";
import { UsageError } from "../protocol/errors.js";
import { targetOf } from "./engine-target.js";
import type { Lifecycle } from "./lifecycle.js";
import { RunNotifier } from "./run-notifier.js";
import { noteInterruption, RunService } from "./run-service.js";
import type { TemporalThread } from "./temporal-thread.js";

/** How long a spare waits for an embedded server that is being started. */
const SERVER_WAIT_MS = 20_000;
const PROVIDERS_DELAY_MS = 200;

/** Does what a spare can do before it has a run. If anything fails, the run's own attempt will say why. */
export async function preload(temporal: TemporalThread, isAssigned: () => boolean): Promise<void> {
  const { settings } = loadEngineSettings();
  const findAddress = (): string | undefined => settings.address ?? runningServer()?.address;
  await waitUntil(() => isAssigned() || findAddress() !== undefined, SERVER_WAIT_MS);
  const address = findAddress();
  if (address === undefined || isAssigned()) return;
  await temporal.api.preload(await targetOf(settings, address));
  enableInterpreter();
  // A run loads only its own provider, so all of them are loaded only by a spare that is left waiting.
  if (!(await waitUntil(isAssigned, PROVIDERS_DELAY_MS))) await preloadProviders();
}

async function serveRun(lifecycle: Lifecycle, temporal: TemporalThread, notifier: RunNotifier): Promise<void> {
  const { folder } = lifecycle;
  let settings: EngineSettings;
  try {
    settings = loadEngineSettings().settings;
    await checkOnStart(folder);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return RunWriter.once(folder, (writer) => noteInterruption(writer, error.message));
  }
  const writer = await RunWriter.open(folder);
  await notifier.follow(writer);
  await new RunService(writer, lifecycle, temporal, settings).serve();
}

export async function serve(lifecycle: Lifecycle, temporal: TemporalThread): Promise<void> {
  const notifier = await RunNotifier.open(lifecycle.folder);
  await serveRun(lifecycle, temporal, notifier);
  await notifier.close();
}
