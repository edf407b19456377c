export { UsageError } from "../protocol/errors.js";
export type { RunEvent } from "../protocol/events.js";
export type { RunReport } from "../protocol/run.js";
export type { RunOptions } from "./options.js";
export { type ResumeOptions, resumeRun } from "./resume.js";
export { openRun, type Run } from "./run.js";
export { type StartOptions, startRun } from "./start.js";
