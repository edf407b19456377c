export { assignWorker } from "./assign-worker.js";
export { fireSchedule } from "./fire-schedule.js";
export { run } from "./run.js";
export { session } from "./session.js";

// The SDK takes a stack trace for every promise. None would show the script, which runs in its own interpreter.
Error.stackTraceLimit = 0;
