import type { RunFolder } from "../project/records/run-folder.js";
import { type ExecutionPlan, RUN_WORKFLOW, SESSION_WORKFLOW } from "../protocol/runs/executions.js";
import { shortJson } from "../protocol/text.js";
import { buildId } from "./bundle.js";
import type { EngineSettings } from "./settings.js";

export function planOf(folder: RunFolder, { namespace, history_limit: historyLimit }: EngineSettings): ExecutionPlan {
  const { name, revision } = folder.manifest();
  const args = folder.isSession ? undefined : folder.runSetup().args;
  return {
    workflow: folder.isSession ? SESSION_WORKFLOW : RUN_WORKFLOW,
    runId: folder.runId,
    namespace,
    input: { script: name, args: args === undefined ? undefined : shortJson(args), historyLimit },
    memo: { build: buildId(), revision, project: folder.projectRoot },
  };
}
