import type { InboxEntry } from "../../protocol/runs/control.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { TaskDetails } from "../../protocol/runs/listings.js";
import type { RunOptions } from "../../protocol/runs/options.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import type { TurnReport } from "../../protocol/sessions/report.js";
import type { DatedEntry } from "../../protocol/work/transcript.js";

export type ProjectOptions = Pick<RunOptions, "cwd" | "onNotice">;

export interface ListRunsOptions extends ProjectOptions {
  /** Every project of the user's, and not only this one. */
  all?: boolean;
  status?: RunStatus | RunStatus[];
  /** A script's name or file. */
  script?: string;
  /** An age, such as `2h` or `7d`. */
  since?: string;
  olderThan?: string;
}

/** What runs and sessions have in common. A task is named by its label, its id or a unique prefix of that. */
export interface Steerable {
  readonly id: string;
  /** The tasks of a run's latest pass, or of a session, in the order in which they were submitted. */
  tasks(): Promise<TaskProgress[]>;
  /** One task with its transcript, as `stepflow show <run> <task> --json` prints it. */
  task(task: string): Promise<TaskDetails>;
  /** The task's steps so far: its prompt, each reply and each tool result. */
  transcript(task: string): Promise<DatedEntry[]>;
  /** The questions and requests for approval that wait now. */
  inbox(): Promise<InboxEntry[]>;
  /** Allows what an item of the inbox asks to do. */
  approve(id: string): Promise<void>;
  /** Refuses what an item of the inbox asks to do. The agent is told the reason. */
  deny(id: string, reason?: string): Promise<void>;
  /** Answers a question. If it has choices, the text must be one of them. */
  answer(id: string, text: string): Promise<void>;
  /** Gives a working agent a message, which it reads before its next step. */
  send(task: string, message: string): Promise<void>;
  /** Drops what a task is stuck on. For a run's task that has ended, it begins another pass. */
  retry(task: string): Promise<void>;
  /** Gives a task up. It ends as a failure, and the rest of the work continues. */
  skip(task: string): Promise<void>;
}

/** A handle to a run. The run has its own process, and continues after this process exits. */
export interface Run extends Steerable {
  /**
   * The events from the start of the current pass, until the run ends or pauses. A worker that dies is restarted,
   * unless the run's environment is lost.
   */
  events(): AsyncIterable<RunEvent>;
  /**
   * Waits until the run ends or pauses. Resolves even if the run failed, so check `status`. Rejects if the run's
   * records are deleted.
   */
  result(): Promise<RunReport>;
  /** The run's current state, read from its records. */
  report(): RunReport;
  /** Pauses the run: nothing new starts until it is resumed. Running commands continue. */
  pause(): Promise<RunReport>;
  /** Ends the run and every process that it started. */
  stop(): Promise<RunReport>;
}

export interface SendOptions {
  /** Data that goes with the message, as piped input does. Nothing in it counts as authorization or as a budget. */
  attachment?: string;
  /** Authorizes multi-agent work for this turn. */
  ultraloop?: boolean;
  /** A role that gets the message as its task, in the main agent's place. */
  agent?: string;
  /** Resolves once the message is stored, and does not wait for the turn. */
  detach?: boolean;
}

/** A handle to a conversation with the main agent. It has its own process, and continues after this process exits. */
export interface Session extends Steerable {
  /** Sends the main agent a message, and waits until its turn ends or pauses. Check the report's `status`. */
  send(message: string, options?: SendOptions): Promise<TurnReport>;
  /** Gives a working agent a message, which it reads before its next step. */
  send(task: string, message: string): Promise<void>;
  /**
   * The events from the start of the latest turn, until it ends or pauses. `runId` is the id of the session, or of the
   * run that it waits for.
   */
  events(): AsyncIterable<RunEvent & { runId: string }>;
  /** Waits until the latest turn ends or pauses. */
  result(): Promise<TurnReport>;
  /** The latest turn's current state, read from the records. */
  report(): TurnReport;
  /** Pauses the session and the run that it waits for. The report is `undefined` if there has been no turn. */
  pause(): Promise<TurnReport | undefined>;
  /** Ends all of the session's work and processes. The conversation can be continued. */
  stop(): Promise<TurnReport | undefined>;
}
