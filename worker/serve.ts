// Gets a worker from its assignment to a running service.
import { preloadProviders } from "../activities/models/providers.js";
import { checkOnStart } from "../activities/staleness/run-checks.js";
import { runningServer } from "../engine/embedded/state.js";
import { newTaskQueue } from "../engine/executions.js";
import { installRuntime, logTo } from "../engine/logging.js";
import { loadEngineSettings } from "../engine/settings.js";
import { RunWriter } from "../project/records/run-writer.js";
import { waitUntil } from "../project/system/wait.js";
import { UsageError } from "../protocol/errors.js";
import type { Lifecycle } from "./lifecycle.js";
import { noteInterruption, type Preloaded, RunService } from "./run-service.js";
import { EngineConnection } from "./temporal/engine-connection.js";
import { RunWorker } from "./temporal/run-worker.js";

/** How long a spare waits for an embedded server that is being started. */
const SERVER_WAIT_MS = 20_000;

installRuntime();

/** Does what a spare can do before it has a run. If anything fails, the run's own attempt will say why. */
export async function preload(isAssigned: () => boolean): Promise<Preloaded | undefined> {
  try {
    const { settings } = loadEngineSettings();
    const findAddress = (): string | undefined => settings.address ?? runningServer()?.address;
    await waitUntil(() => isAssigned() || findAddress() !== undefined, SERVER_WAIT_MS);
    const address = findAddress();
    if (address === undefined || isAssigned()) return undefined;
    const engine = await EngineConnection.open(settings, address);
    const worker = await RunWorker.create(engine, settings.namespace, newTaskQueue());
    if (!isAssigned()) await preloadProviders();
    return { engine, worker };
  } catch {
    return undefined;
  }
}

export async function serve(lifecycle: Lifecycle, preloaded?: Preloaded): Promise<void> {
  const { folder } = lifecycle;
  logTo(folder.file("workerLog"));
  try {
    await checkOnStart(folder);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return RunWriter.once(folder, (writer) => noteInterruption(writer, error.message));
  }
  await new RunService(await RunWriter.open(folder), lifecycle).serve(preloaded);
}
