// The process that serves one run or session. Its arguments are the folder of the records, and its role in a fleet.
import { openSync } from "node:fs";
import { relative } from "node:path";
import { registerWorker } from "../engine/workers.js";
import { repairRecords } from "../project/records/catalog.js";
import { DeletionDetector } from "../project/records/deletion-detector.js";
import { RunFolder } from "../project/records/run-folder.js";
import { unlessMissing } from "../project/system/files.js";
import { folderId } from "../project/system/folders.js";
import { loadPacked } from "./packed.js";
import { startWatchedThread } from "./runaway.js";

type Service = typeof import("./service.js");

const [path = "", role] = process.argv.slice(2);
const folder = new RunFolder(path);
const presence = new DeletionDetector(folder);
// The folder stays open, so that no other gets its id.
unlessMissing(() => openSync(path, "r"));
const id = folderId(path);
let service: Service | undefined;
let leaving: Promise<never> | undefined;

function load(): Service {
  service ??= loadPacked("service").exports as Service;
  return service;
}

function areRecordsGone(): boolean {
  return presence.isGone() || folderId(path) !== id;
}

/** This process works in the project's folder, so a relative path finds the records wherever that has been moved. */
function hasProjectMoved(): boolean {
  return folderId(path) !== id && folderId(relative(folder.projectRoot, path)) === id;
}

/** The jobs of a project that has moved are left running, as after a crash, for `resume` to attach in the new place. */
function exit(): Promise<never> {
  if (!areRecordsGone() || hasProjectMoved()) process.exit(0);
  leaving ??= load()
    .endDeletedRun(path)
    .then(() => process.exit(0));
  return leaving;
}

function shouldRenew(): boolean {
  if (areRecordsGone()) void exit();
  return !leaving;
}

/** A fleet's lead leaves a run alone that has just been taken out of the fleet, and the other way round. */
function isOurs(): boolean {
  const { ended, paused } = folder.manifest();
  return !ended && !paused && (folder.fleet() !== undefined) === (role === "lead");
}

async function work(): Promise<void> {
  if (role === "hand") {
    await registerWorker(folder.runId, path);
    await load().lendHand(path);
  } else if (folder.lock.tryAcquire("worker", { onEvicted: () => void exit(), shouldRenew }) && isOurs()) {
    // The lock has come before the SDK, which is slow to load, so that the run shows as running at once.
    const runaway = startWatchedThread();
    repairRecords(folder.projectRoot);
    await registerWorker(folder.runId, path);
    await load().serve(path, runaway);
  }
}

if (role) {
  process.stdin.on("end", () => void exit()).resume();
  // Other hosts cannot see that this process has gone.
  process.on("exit", () => folder.lock.release());
}
// Anything may fail once the records are gone, and that must not leave their jobs running.
process.on("uncaughtException", (error) => {
  console.error(error);
  if (areRecordsGone()) void exit();
  else process.exit(1);
});
await work();
await exit();
