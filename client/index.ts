export { UsageError } from "../protocol/errors.js";
export type { RunEvent } from "../protocol/runs/events.js";
export type { RunReport } from "../protocol/runs/run.js";
export type { RunOptions } from "./runs/options.js";
export { type ResumeOptions, resumeRun } from "./runs/resume.js";
export { openRun, type Run } from "./runs/run.js";
export { type StartOptions, startRun } from "./runs/start.js";
