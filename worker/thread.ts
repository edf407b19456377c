// The thread in which Temporal's SDK runs the workflow.
import { loadPacked } from "./packed.js";

loadPacked("thread");
