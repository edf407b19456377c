import { MAIN } from "../../protocol/sessions/channels.js";
import type { CliChoice, ModelChoice } from "../../protocol/setup/models.js";
import type { Role, ToolName } from "../../protocol/setup/roles.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import { agentSend, askParent, subagentControl, subagentList } from "../delegation/channel-tools.js";
import { jobKill, jobList, jobOutput, jobStart, jobWatch } from "../delegation/job-tools.js";
import { subagent } from "../delegation/subagent.js";
import { workflow } from "../delegation/workflow-tool.js";
import { offeredSkills, skillTool } from "../skills/tool.js";
import type { TaskContext } from "../tasks/context.js";
import { webFetch } from "../web/fetch-tool.js";
import { webSearchFor } from "../web/search-tool.js";
import { runCommand } from "./command.js";
import { FILE_READERS } from "./readers.js";
import type { Tool } from "./tool.js";
import { editFile, writeFile } from "./write.js";

const ROLE_TOOLS: Record<Exclude<ToolName, "web_search">, Tool> = {
  ...FILE_READERS,
  write_file: writeFile,
  edit_file: editFile,
  run_command: runCommand,
  web_fetch: webFetch,
  skill: skillTool,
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

const NO_SEARCH =
  "Agents go without web_search, because their model's provider has no search of its own. Name a service under [web_search] in config.toml.";

export interface GrantedTools {
  tools: Map<string, Tool>;
  /** Delegation depth: 0 for the main agent, and 1 for its subagents and for a script's agents. */
  depth: number;
  /** Why the agent lacks the `subagent` tool, if the settings are the cause. */
  noDelegation?: string;
  /** The warning to give if the agent needs `web_search`. Set if its role has that tool, and nothing provides it. */
  noSearch?: string;
}

/** Chooses an agent's tools from its role, its delegation depth and the run's settings. */
export function grantTools(
  { run, task: { id, call } }: TaskContext<AgentCall>,
  role: Role,
  choice?: ModelChoice | CliChoice,
): GrantedTools {
  const { mode, maxDepth, allowsWorkflows } = run.setup.delegation;
  const isMain = id === MAIN;
  const depth = isMain ? 0 : (call.delegated?.depth ?? 1);
  const noDelegation =
    mode === "off"
      ? 'the user has set [agents] delegation = "off"'
      : depth >= maxDepth
        ? `you are at depth ${depth}, and [agents] max_depth is ${maxDepth}`
        : undefined;
  const available = {
    ...ROLE_TOOLS,
    web_search: webSearchFor(run.setup.models, choice),
    skill: offeredSkills(run.setup).length > 0 ? ROLE_TOOLS.skill : undefined,
    subagent: noDelegation ? undefined : ROLE_TOOLS.subagent,
  };
  const own = role.tools.flatMap((name): [string, Tool][] => (available[name] ? [[name, available[name]]] : []));
  const mayDelegate = role.tools.includes("subagent") && !noDelegation;
  const more: Record<string, Tool> = {
    ...(mayDelegate && CHILD_TOOLS),
    ...(mayDelegate && isMain && { agent_send: agentSend }),
    ...(isMain && JOB_TOOLS),
    ...(isMain && allowsWorkflows && { workflow }),
    ...(call.delegated?.mayAsk && { ask_parent: askParent }),
  };
  const noSearch = role.tools.includes("web_search") && !available.web_search ? NO_SEARCH : undefined;
  return { tools: new Map([...own, ...Object.entries(more)]), depth, noDelegation, noSearch };
}
