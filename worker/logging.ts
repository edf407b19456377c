import { DefaultLogger, makeTelemetryFilterString, Runtime } from "@temporalio/worker";
import { destination, type Logger, pino } from "pino";

/** Core's code for a workflow task that did not yield in time. */
const STUCK_WORKFLOW = "TMPRL1101";

/**
 * Logs to standard error, which is the run's worker.log. `onStuck` is called when the script has outrun the
 * interpreter's own limit: Temporal would retry that workflow task for ever, and only its log says so.
 */
export function installLogging(onStuck: () => void): Logger {
  const log = pino(
    { base: { pid: process.pid } },
    destination({ fd: 2, sync: true }).on("error", () => undefined),
  );
  Runtime.install({
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: "WARN" }), forward: {} } },
    logger: new DefaultLogger("WARN", ({ level, message, meta: { taskToken: _token, error, ...meta } = {} }) => {
      log[level === "ERROR" ? "error" : "warn"]({ ...meta, err: error as unknown }, message);
      if (`${message} ${String(meta["failure"])}`.includes(STUCK_WORKFLOW)) onStuck();
    }),
  });
  return log;
}
