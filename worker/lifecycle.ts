import { openSync } from "node:fs";
import { relative } from "node:path";
import { log, logTo } from "../engine/log.js";
import { killProcesses, rememberDeletedJobs } from "../project/jobs.js";
import { DeletionDetector } from "../project/records/deletion-detector.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { unlessMissing } from "../project/system/files.js";
import { folderId } from "../project/system/folders.js";
import { withTimeout } from "../project/system/wait.js";
import type { ParentLink } from "./parent-link.js";

/** The engine may be down, so a worker whose records were deleted waits no longer than this for it. */
const CLEANUP_TIMEOUT_MS = 5000;

/** Ties a worker process to its run's folder: it holds the run's lock, and decides how the process exits. */
export class Lifecycle {
  readonly folder: RunFolder;
  readonly link: ParentLink;
  /** Ends the work in progress without writing to the records, which have been deleted. */
  onRecordsDeleted: () => Promise<void> = () => Promise.resolve();
  /** What SIGTERM does. The exit that follows is no crash, so the host does not revive the run. */
  onTerminate: () => void = () => void this.exit();
  private readonly deletion: DeletionDetector;
  private readonly id: string | undefined;
  private exiting: Promise<never> | undefined;

  constructor(folder: RunFolder, link: ParentLink) {
    this.folder = folder;
    this.link = link;
    this.deletion = new DeletionDetector(folder);
    // The folder is kept open, so that its inode is not reused if it is deleted.
    unlessMissing(() => openSync(folder.path, "r"));
    unlessMissing(() => process.chdir(folder.projectRoot));
    this.id = folderId(folder.path);
    logTo(folder.file("workerLog"));
    link.onMemberLost = () => void this.exit();
    process.on("SIGTERM", () => this.onTerminate());
    process.on("uncaughtException", (error) => this.crash(error));
  }

  tryLock(): boolean {
    const { lock } = this.folder;
    const shouldRenew = (): boolean => {
      if (this.areRecordsGone()) void this.exit();
      return !this.exiting;
    };
    // Other machines cannot see that this process has gone.
    if (this.folder.fleet()) process.on("exit", () => lock.release());
    return lock.tryAcquire("worker", { onEvicted: () => void this.exit(), shouldRenew });
  }

  /** The jobs of a project that has moved are left running, as after a crash, for `resume` to attach in the new place. */
  exit(): Promise<never> {
    const isDeleted = this.areRecordsGone() && !this.hasProjectMoved();
    this.exiting ??= Promise.all([this.link.announceExit(), isDeleted && this.endDeletedRun()]).then(() =>
      process.exit(0),
    );
    return this.exiting;
  }

  private crash(error: unknown): void {
    // Anything may fail once the records are gone, and that must not leave their jobs running.
    if (this.areRecordsGone()) return void this.exit();
    log("The worker has crashed", error);
    process.exit(1);
  }

  private areRecordsGone(): boolean {
    return this.deletion.isGone() || folderId(this.folder.path) !== this.id;
  }

  /** This process works in the project's folder, so a relative path finds the records wherever that has been moved. */
  private hasProjectMoved(): boolean {
    const { path, projectRoot } = this.folder;
    return folderId(path) !== this.id && folderId(relative(projectRoot, path)) === this.id;
  }

  /** Ends the run's work and processes on this machine. With the records deleted, no later command could find them. */
  private async endDeletedRun(): Promise<void> {
    const kill = (): Promise<void> => {
      rememberDeletedJobs(this.folder.file("jobs"));
      return killProcesses(this.folder.jobs());
    };
    await Promise.allSettled([kill(), withTimeout(this.onRecordsDeleted(), CLEANUP_TIMEOUT_MS)]);
    // A task may have been starting a process during the first search.
    await kill();
  }
}
