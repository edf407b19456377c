import type { RemoteAgent } from "../../protocol/setup/roles.js";
import { apiKeyOf } from "../api-keys.js";

/** The agent's token from the environment. It is empty if the agent needs none, and `undefined` if it is missing. */
export function tokenOf({ tokenEnv }: RemoteAgent): string | undefined {
  return apiKeyOf({ apiKeyEnv: tokenEnv });
}

/** Why this process may not or cannot contact the agent, if that is so. */
export function accessProblem(agent: RemoteAgent): string | undefined {
  const { endpoint, tokenEnv, refusal } = agent;
  if (refusal !== undefined || tokenOf(agent) !== undefined) return refusal;
  return `The remote agent at ${endpoint} needs a token. Set ${tokenEnv}.`;
}
