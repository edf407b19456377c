// The thread in which Temporal's SDK runs the workflow.
import { loadPacked } from "./packed.js";
import { createPulse } from "./runaway.js";

Object.assign(globalThis, { pulse: createPulse() });
loadPacked("thread");
