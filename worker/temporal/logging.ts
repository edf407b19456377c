import { DefaultLogger, makeTelemetryFilterString, Runtime } from "@temporalio/worker";
import { destination, type Logger, pino } from "pino";

/** Sends the worker's log and Temporal's to standard error, which is the run's worker.log. */
export function installLogging(): Logger {
  const log = pino(
    { base: { pid: process.pid } },
    destination({ fd: 2, sync: true }).on("error", () => undefined),
  );
  Runtime.install({
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: "WARN" }), forward: {} } },
    logger: new DefaultLogger("WARN", ({ level, message, meta: { taskToken: _token, error, ...meta } = {} }) => {
      log[level === "ERROR" ? "error" : "warn"]({ ...meta, err: error as unknown }, message);
    }),
  });
  return log;
}
