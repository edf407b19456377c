import { basename, sep } from "node:path";
import { knownProjects, projectKey } from "../../project/records/projects.js";
import { UsageError } from "../../protocol/errors.js";
import type { Project } from "../api.js";

/** Projects whose folders have the same name get that of the folder above too. */
export function listProjects(onProblem?: (text: string) => void): Project[] {
  const roots = knownProjects(onProblem);
  return roots.map((root) => {
    const hasTwin = roots.some((other) => other !== root && basename(other) === basename(root));
    return {
      key: projectKey(root),
      name: root
        .split(sep)
        .slice(hasTwin ? -2 : -1)
        .join(sep),
      root,
    };
  });
}

/** The page names a project only by its key, so it cannot reach any other folder. */
export function rootOf(key: string): string {
  const project = listProjects().find((one) => one.key === key);
  if (!project)
    throw new UsageError("That project has been moved or deleted. Run `stepflow dashboard` in its new place.");
  return project.root;
}
