export { UsageError } from "../protocol/errors.js";
export type { RunEvent } from "../protocol/runs/events.js";
export type { ResumeOptions, RunOptions, StartOptions } from "../protocol/runs/options.js";
export type { RunReport } from "../protocol/runs/run.js";
export { resumeRun } from "./runs/resume.js";
export { openRun, type Run } from "./runs/run.js";
export { startRun } from "./runs/start.js";
