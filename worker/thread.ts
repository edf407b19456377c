// The thread in which Temporal's SDK runs the workflow.
import { workerData } from "node:worker_threads";
import { loadPacked } from "./packed.js";

Object.assign(globalThis, { pulse: () => Atomics.add(workerData as Int32Array, 0, 1) });
loadPacked("thread");
