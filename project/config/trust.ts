import { realpathSync } from "node:fs";
import { stepflowHome } from "../paths.js";
import { readJson, writeJson } from "../system/files.js";

function trustedProjects(): string[] {
  return readJson<{ projects: string[] }>(stepflowHome("trust.json"))?.projects ?? [];
}

export function isTrusted(root: string): boolean {
  return trustedProjects().includes(realpathSync(root));
}

export async function setTrusted(root: string, trusted: boolean): Promise<void> {
  const project = realpathSync(root);
  const others = trustedProjects().filter((other) => other !== project);
  await writeJson(stepflowHome("trust.json"), { projects: trusted ? [...others, project] : others });
}
