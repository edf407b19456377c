import { runningServer } from "../engine/embedded/state.js";
import { loadEngineSettings } from "../engine/settings.js";

/** The address of a run, or of all runs, in the embedded server's web UI. Unset if that server is not up, or not used. */
export function temporalPage(runId?: string): string | undefined {
  const { address, namespace } = loadEngineSettings().settings;
  const server = address === null ? runningServer() : undefined;
  const page = runId === undefined ? "" : `/${encodeURIComponent(runId)}`;
  return server && `${server.uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows${page}`;
}
