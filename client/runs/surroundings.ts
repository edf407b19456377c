import { setUpModels } from "../../agents/providers.js";
import { loadRoles } from "../../agents/roles.js";
import { type Config, loadConfig } from "../../project/config/config.js";
import type { Notify } from "../../protocol/notices.js";
import type { ModelSetup } from "../../protocol/setup/models.js";
import type { Role } from "../../protocol/setup/roles.js";

export interface Surroundings {
  config: Config;
  roles: Role[];
  models: ModelSetup;
}

/** What the user's files and environment offer a run in `cwd` right now. */
export function readSurroundings(cwd: string, model: string | undefined, notify: Notify): Surroundings {
  const { config, warnings } = loadConfig(cwd);
  const { roles, problems } = loadRoles(cwd);
  for (const text of [...warnings, ...problems]) notify({ kind: "warning", text });
  return { config, roles, models: setUpModels(config, process.env, model) };
}
