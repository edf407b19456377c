import { MAIN } from "../../protocol/sessions/channels.js";
import type { Role, ToolName } from "../../protocol/setup/roles.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import { agentSend, askParent, subagentControl, subagentList } from "../delegation/channel-tools.js";
import { jobKill, jobList, jobOutput, jobStart, jobWatch } from "../delegation/job-tools.js";
import { subagent } from "../delegation/subagent.js";
import { workflow } from "../delegation/workflow-tool.js";
import type { TaskContext } from "../tasks/context.js";
import { webFetch } from "../web/fetch-tool.js";
import { runCommand } from "./command.js";
import { FILE_READERS } from "./readers.js";
import type { Tool } from "./tool.js";
import { editFile, writeFile } from "./write.js";

const ROLE_TOOLS: Record<ToolName, Tool> = {
  ...FILE_READERS,
  write_file: writeFile,
  edit_file: editFile,
  run_command: runCommand,
  web_fetch: webFetch,
  subagent,
};

const CHILD_TOOLS = { subagent_list: subagentList, subagent_control: subagentControl };
const JOB_TOOLS = {
  job_start: jobStart,
  job_list: jobList,
  job_kill: jobKill,
  job_output: jobOutput,
  job_watch: jobWatch,
};

export interface GrantedTools {
  tools: Map<string, Tool>;
  /** Delegation depth: 0 for the main agent, and 1 for its subagents and for a script's agents. */
  depth: number;
  /** Why the agent lacks the `subagent` tool, if the settings are the cause. */
  noDelegation?: string;
}

/** Chooses an agent's tools from its role, its delegation depth and the run's settings. */
export function grantTools({ run, task: { id, call } }: TaskContext<AgentCall>, role: Role): GrantedTools {
  const { mode, maxDepth, allowsWorkflows } = run.setup.delegation;
  const isMain = id === MAIN;
  const depth = isMain ? 0 : (call.delegated?.depth ?? 1);
  const noDelegation =
    mode === "off"
      ? 'the user has set [agents] delegation = "off"'
      : depth >= maxDepth
        ? `you are at depth ${depth}, and [agents] max_depth is ${maxDepth}`
        : undefined;
  const own = role.tools.filter((name) => name !== "subagent" || !noDelegation);
  const mayDelegate = own.includes("subagent");
  const more: Record<string, Tool> = {
    ...(mayDelegate && CHILD_TOOLS),
    ...(mayDelegate && isMain && { agent_send: agentSend }),
    ...(isMain && JOB_TOOLS),
    ...(isMain && allowsWorkflows && { workflow }),
    ...(call.delegated?.mayAsk && { ask_parent: askParent }),
  };
  const tools = new Map([...own.map((name) => [name, ROLE_TOOLS[name]] as [string, Tool]), ...Object.entries(more)]);
  return { tools, depth, noDelegation };
}
