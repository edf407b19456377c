import { upsertSearchAttributes, workflowInfo } from "@temporalio/workflow";
import { SEARCH_ATTRIBUTES } from "../protocol/runs/executions.js";

/** A cluster may not have stepflow's search attributes. The execution was then started without them. */
export function isSearchable(): boolean {
  return workflowInfo().typedSearchAttributes.get(SEARCH_ATTRIBUTES.script) !== undefined;
}

/** Sets the status that the web UI can filter by, or with `null`, clears it. */
export function publishStatus(status: string | null): void {
  const current = workflowInfo().typedSearchAttributes.get(SEARCH_ATTRIBUTES.status) ?? null;
  if (status !== current && isSearchable()) upsertSearchAttributes([{ key: SEARCH_ATTRIBUTES.status, value: status }]);
}
