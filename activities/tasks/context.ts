import type { Completed, Failed } from "../../protocol/work/calls.js";
import type { Task } from "../../protocol/work/tasks.js";
import type { RunContext } from "../run-context.js";
import type { TaskControl } from "./task-control.js";
import type { Transcript } from "./transcript.js";

/** Where a task works. */
export interface Workspace {
  /** The top of the checkout. */
  root: string;
  /** The task's working directory within it, which is what the permissions call the workspace. */
  cwd: string;
  worktree?: string;
  /** The worktree was made for this task alone. */
  isOwn: boolean;
  /** Extra environment variables for the task's commands. */
  env?: NodeJS.ProcessEnv;
  /** The keys of the worktrees that the task may change: its own, and those whose path is in its prompt or command. */
  keys: string[];
  /** The keys of the run's branches that the task's prompt or command names. */
  branches: string[];
  /** Set for a job. */
  command?: string;
  /** The job is the `setup` of its worktree. */
  isSetup: boolean;
  /** The job is a step of a proof, whose changes are discarded. */
  isScratch?: boolean;
}

/** What a worker needs while it runs one task. */
export interface TaskContext<C extends Task["call"] = Task["call"]> {
  run: RunContext;
  task: Task<C>;
  transcript: Transcript;
  workspace: Workspace;
  control: TaskControl;
}

/** A task's outcome, before its usage is added. */
export type OutcomeWithoutUsage = Omit<Completed, "usage"> | Omit<Failed, "usage">;
