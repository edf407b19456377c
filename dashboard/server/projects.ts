import { basename } from "node:path";
import { knownProjects, projectKey } from "../../project/records/projects.js";
import { UsageError } from "../../protocol/errors.js";
import type { Project } from "../api.js";

export function listProjects(onProblem?: (text: string) => void): Project[] {
  return knownProjects(onProblem).map((root) => ({ key: projectKey(root), name: basename(root), root }));
}

/** The page names a project only by its key, so it cannot reach any other folder. */
export function rootOf(key: string): string {
  const project = listProjects().find((one) => one.key === key);
  if (!project)
    throw new UsageError("That project has been moved or deleted. Run `stepflow dashboard` in its new place.");
  return project.root;
}
