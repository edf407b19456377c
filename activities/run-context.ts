import { resolve } from "node:path";
import type { ControlStore } from "../project/records/control-store.js";
import { type Relocate, relocator } from "../project/records/places.js";
import type { RunFolder } from "../project/records/run-folder.js";
import type { TaskRecords } from "../project/records/run-writer.js";
import type { ReplyStore } from "../project/reuse/store.js";
import type { Worktrees } from "../project/worktrees/worktrees.js";
import type { Setup } from "../protocol/runs/run.js";

/** What every activity of one run or session shares. */
export interface RunContext {
  writer: TaskRecords;
  folder: RunFolder;
  setup: Setup;
  controlMessages: ControlStore;
  worktrees: Worktrees;
  cwd: string;
  rehearsal: boolean;
  /** Set if the project has moved since the run began. */
  relocate?: Relocate;
  /** The check for changes in the user's checkout that the worktrees lack, kept so that it runs once. */
  checkoutCheck?: Promise<void>;
  /** The ids of the tasks that were stale when this worker started. Loaded on first use. */
  staleTasks?: Set<string>;
  /** Opened on first use. It resolves with `undefined` if the store cannot be used. */
  replyStore?: Promise<ReplyStore | undefined>;
}

export function openRunContext(writer: TaskRecords): RunContext {
  const { folder } = writer;
  const setup = folder.setup();
  return {
    writer,
    folder,
    setup,
    controlMessages: folder.controls(),
    worktrees: folder.worktrees(),
    cwd: resolve(folder.projectRoot, setup.directory),
    rehearsal: folder.manifest().rehearsal,
    relocate: relocator(folder),
  };
}
