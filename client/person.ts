import { isTaskProcess } from "../project/jobs.js";
import { UsageError } from "../protocol/errors.js";

/** Refuses what only a person may do, if this process was started by an agent, a job, a hook or an MCP server. */
export function requirePerson(action: string): void {
  if (isTaskProcess())
    throw new UsageError(
      `Only a person may ${action}, and this process belongs to one of stepflow's tasks. Do it from your own terminal.`,
    );
}
