import { appendFileSync } from "node:fs";
import { DefaultLogger, makeTelemetryFilterString, Runtime } from "@temporalio/worker";
import { type Logger, pino } from "pino";
import { PRIVATE_FILE } from "../project/system/files.js";

let target: string | number = process.stderr.fd;

function write(line: string): void {
  try {
    appendFileSync(target, line, { mode: PRIVATE_FILE });
  } catch {
    // The disk may be full, or the records deleted.
  }
}

export const log: Logger = pino({ base: { pid: process.pid } }, { write });

/** Until this is called, the log goes to standard error. */
export function logTo(path: string): void {
  target = path;
}

/** Sets up Temporal's SDK for this process, with its messages in {@link log}. */
export function installRuntime(): void {
  Runtime.install({
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: "WARN" }), forward: {} } },
    logger: new DefaultLogger("WARN", ({ level, message, meta: { taskToken: _token, error, ...meta } = {} }) => {
      log[level === "ERROR" ? "error" : "warn"]({ ...meta, err: error as unknown }, message);
    }),
  });
}
