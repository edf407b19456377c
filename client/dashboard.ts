import { askHost } from "../host/client.js";
import { currentEnvironment } from "../host/environment.js";
import { projectRoot } from "../project/paths.js";
import { EITHER, findRun } from "../project/records/catalog.js";
import { projectKey, rememberProject } from "../project/records/projects.js";
import { requirePerson } from "./person.js";

/** Has the host serve the dashboard, and returns its address, or that of one run's page. */
export async function openDashboard(cwd: string, reference?: string): Promise<string> {
  // Whoever has the address can approve.
  requirePerson("open the dashboard");
  const root = projectRoot(cwd);
  const page = reference === undefined ? "" : `#/${projectKey(root)}/${findRun(cwd, reference, EITHER).runId}`;
  await rememberProject(root);
  return (await askHost((host) => host.openDashboard(currentEnvironment(root)))) + page;
}
