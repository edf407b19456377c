import { realpathSync } from "node:fs";
import type { RemoteAgent } from "../../protocol/setup/roles.js";
import { stepflowHome } from "../paths.js";
import { readJson, writeJson } from "../system/files.js";

interface Trust {
  projects: string[];
  /** By project, the remote agents that its roles named when it was trusted. */
  remoteAgents: Record<string, string[]>;
}

function readTrust(): Trust {
  return { projects: [], remoteAgents: {}, ...readJson<Partial<Trust>>(stepflowHome("trust.json")) };
}

function keyOf({ endpoint, tokenEnv = "" }: RemoteAgent): string {
  return `${endpoint} ${tokenEnv}`.trimEnd();
}

export function isTrusted(root: string): boolean {
  return readTrust().projects.includes(realpathSync(root));
}

export function isTrustedRemote(root: string, agent: RemoteAgent): boolean {
  return isTrusted(root) && (readTrust().remoteAgents[realpathSync(root)] ?? []).includes(keyOf(agent));
}

/** `agents` are added to those that are trusted already, since each folder of a project can have roles of its own. */
export async function setTrusted(root: string, trusted: boolean, agents: RemoteAgent[] = []): Promise<void> {
  const project = realpathSync(root);
  const { projects, remoteAgents } = readTrust();
  const { [project]: known = [], ...otherAgents } = remoteAgents;
  const others = projects.filter((other) => other !== project);
  const own = trusted ? [...new Set([...known, ...agents.map(keyOf)])] : [];
  await writeJson(stepflowHome("trust.json"), {
    projects: trusted ? [...others, project] : others,
    remoteAgents: own.length > 0 ? { ...otherAgents, [project]: own } : otherAgents,
  } satisfies Trust);
}
