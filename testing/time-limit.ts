import { createContext, Script } from "node:vm";
import { RUNAWAY_SCRIPT } from "../protocol/setup/script.js";

const LIMIT_MS = 10_000;

const CALL = new Script("step()");
const context = createContext();

/**
 * Runs one step of the script, and throws if it computes for too long. The interpreter's own count misses a loop of slow
 * built-ins, and a test runner's timeout cannot interrupt one.
 */
export function withTimeLimit(step: () => void): void {
  context["step"] = step;
  try {
    CALL.runInContext(context, { timeout: LIMIT_MS });
  } catch (error) {
    const isTimeout = (error as { code?: unknown } | null)?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    throw isTimeout ? new Error(RUNAWAY_SCRIPT) : error;
  }
}
