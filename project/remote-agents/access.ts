import { A2A_TOKEN_VARIABLE, type RemoteAgent, type Role } from "../../protocol/setup/roles.js";
import type { OpenMessage } from "../../protocol/work/remote-task.js";
import { apiKeyOf } from "../api-keys.js";

/** The agent's token from the environment. It is empty if the agent needs none, and `undefined` if it is missing. */
export function tokenOf({ tokenEnv }: RemoteAgent): string | undefined {
  return apiKeyOf({ apiKeyEnv: tokenEnv });
}

/** Why this process may not or cannot contact the agent, if that is so. */
export function accessProblem(agent: RemoteAgent): string | undefined {
  const { endpoint, tokenEnv, refusal } = agent;
  if (refusal !== undefined || tokenOf(agent) !== undefined) return refusal;
  const served = " The runs of `stepflow a2a serve` do not inherit it, so their roles need another variable.";
  return `The remote agent at ${endpoint} needs a token. Set ${tokenEnv}.${tokenEnv === A2A_TOKEN_VARIABLE ? served : ""}`;
}

/** The role as it is now, since the user may have mended its token's variable or moved the agent. */
export function agentOf(roles: readonly Role[], { role, endpoint }: OpenMessage): RemoteAgent {
  const agents = roles.flatMap(({ name, remote }) => (name === role && remote ? [remote] : []));
  const agent = agents.find((one) => one.endpoint === endpoint) ?? agents[0];
  if (!agent) throw new Error(`The role ${role} is no longer a remote agent.`);
  return agent;
}
