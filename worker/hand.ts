import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { openRunContext } from "../activities/run-context.js";
import { createTaskActivities } from "../activities/task-activities.js";
import { attemptsFor } from "../activities/tasks/attempts.js";
import { workerOfCopy } from "../engine/workers.js";
import { killJobs } from "../project/jobs.js";
import { DeletionDetector } from "../project/records/deletion-detector.js";
import { HandRecords } from "../project/records/hand-records.js";
import { RunFolder } from "../project/records/run-folder.js";
import { RecordsGoneError } from "../project/system/folders.js";
import { waitUntil } from "../project/system/wait.js";
import { onRecordsDeleted } from "./deletion.js";
import { Link } from "./temporal/link.js";
import { installLogging } from "./temporal/logging.js";

const LOOK_EVERY_MS = 100;
const LOOKS_PER_REPORT = 5;
const FAREWELL_MS = 3000;

/** Carries out tasks of one revision of a run, beside the fleet's other hands, until that is over or it is told to go. */
export async function lendHand(path: string): Promise<void> {
  const folder = new RunFolder(path);
  const { revision } = folder.manifest();
  const name = randomUUID();
  const lock = folder.hands.lockOf(name);
  const presence = new DeletionDetector(folder);
  let told: "drain" | "interrupt" | undefined;
  const whyLeave = (): typeof told => {
    if (presence.isGone()) throw new RecordsGoneError(path);
    const now = folder.manifest();
    return now.ended ? "interrupt" : (told ?? (now.paused || now.revision !== revision ? "drain" : undefined));
  };
  process.on("SIGTERM", () => {
    told ??= "drain";
  });
  // A revision's files are whole once it has a lead.
  await waitUntil(() => whyLeave() !== undefined || folder.worker() !== undefined);
  if (whyLeave() || workerOfCopy(folder)) return;

  const records = new HandRecords(folder);
  const run = openRunContext(records);
  const attempts = attemptsFor(run);
  lock.tryAcquire("worker", {
    onEvicted() {
      told = "interrupt";
      void attempts.close(told);
    },
  });
  onRecordsDeleted(() => attempts.close("interrupt"));
  process.on("exit", () => lock.release());
  const log = installLogging();
  const link = await Link.open(folder, {
    activities: createTaskActivities(run, attempts),
    beforeActivity() {
      if (whyLeave()) throw new Error("This hand is leaving, so the task goes to another.");
      records.catchUp();
    },
  });
  const polling = link.worker.run().catch((error: unknown) => {
    log.error({ err: error }, "The hand cannot go on");
    told ??= "drain";
  });
  for (let looks = 0; !whyLeave(); await sleep(LOOK_EVERY_MS)) {
    records.catchUp();
    if (looks++ % LOOKS_PER_REPORT === 0) await folder.hands.report(name, attempts.timings()).catch(() => undefined);
  }
  if (link.worker.getState() === "RUNNING") link.worker.shutdown();
  await attempts.close(whyLeave() ?? "drain");
  // The lead cannot reach what the run's commands have left running on this host.
  if (whyLeave() === "interrupt") await killJobs(folder.jobs());
  else await Promise.race([polling, sleep(FAREWELL_MS)]);
}
