// The package's public API. Its declarations may import only protocol/, so that they need no other package's types.
export { UsageError } from "../protocol/errors.js";
export type { Notice } from "../protocol/notices.js";
export type { InboxEntry } from "../protocol/runs/control.js";
export type { RunEvent } from "../protocol/runs/events.js";
export type { RunListing, TaskDetails } from "../protocol/runs/listings.js";
export type { ResumeOptions, RunOptions, StartOptions } from "../protocol/runs/options.js";
export type { TaskProgress as Task } from "../protocol/runs/progress.js";
export type { RunReport } from "../protocol/runs/run.js";
export type { SessionListing, TurnReport } from "../protocol/sessions/report.js";
export type { DatedEntry as TranscriptEntry } from "../protocol/work/transcript.js";
export { listRuns, openRun, resumeRun, startRun } from "./library/runs.js";
export { listSessions, openSession, resumeSession, startSession } from "./library/sessions.js";
export type { ListRunsOptions, Run, SendOptions, Session } from "./library/types.js";
