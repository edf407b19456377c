import { resolve } from "node:path";
import { findRun } from "../project/records/catalog.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { writeJson } from "../project/system/files.js";
import { waitUntil } from "../project/system/wait.js";
import { UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import type { RunSetup } from "../protocol/run.js";
import { prepareEngine } from "./engine.js";
import { checkOptions, type RunOptions, withOptions } from "./options.js";
import { openFolder, type Run } from "./run.js";
import { readSurroundings } from "./surroundings.js";
import { ensureWorker } from "./worker.js";

/** The run keeps its own roles and model. It gains those that it lacked, and the providers' present addresses. */
function renewSetup(folder: RunFolder, options: RunOptions, notify: Notify): RunSetup {
  const setup = folder.setup();
  const { roles, models } = readSurroundings(
    resolve(folder.projectRoot, setup.directory),
    options.model ?? setup.models.default,
    notify,
  );
  const newRoles = roles.filter(({ name }) => !setup.roles.some((role) => role.name === name));
  const aliases = { ...models.aliases, ...setup.models.aliases };
  return withOptions({ ...setup, roles: [...setup.roles, ...newRoles], models: { ...models, aliases } }, options);
}

/**
 * Continues a run from whatever state it is in. One that has ended gets another pass, which reuses every finished call
 * and tries the failed ones again.
 */
export async function resumeRun(reference: string, options: RunOptions = {}): Promise<Run> {
  const { onNotice: notify = () => undefined, model, concurrency, maxAgents, permissions } = options;
  checkOptions(options);
  const folder = findRun(resolve(options.cwd ?? "."), reference);
  const isServed = (): boolean => folder.worker() !== undefined && !folder.manifest().ended;
  const setup = isServed() ? undefined : renewSetup(folder, options, notify);
  await prepareEngine(notify);

  let isLocked = false;
  await waitUntil(() => {
    isLocked = folder.lock.tryAcquire("command");
    return isLocked || isServed();
  });
  if (isLocked) {
    try {
      const { ended, ...manifest } = folder.manifest();
      if (setup) await writeJson(folder.file("setup"), setup);
      if (ended) await writeJson(folder.file("manifest"), { ...manifest, pass: manifest.pass + 1 });
    } finally {
      folder.lock.release();
    }
  } else if ([model, concurrency, maxAgents, permissions].some((option) => option !== undefined)) {
    throw new UsageError(
      `Run ${folder.runId} is running, so its options cannot change. Stop it first: stepflow stop ${folder.runId}`,
    );
  }
  const run = openFolder(folder);
  await ensureWorker(folder);
  return run;
}
