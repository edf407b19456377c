// The user's files that a script imports.
import { realpathSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { Setup } from "../../protocol/runs/run.js";
import { rulesFor } from "../../protocol/setup/rules.js";
import type { CompiledScript } from "../../protocol/setup/script.js";
import { FileRules } from "../file-rules.js";
import { displayPath, isInside } from "../paths.js";
import { secretPaths } from "../secrets.js";
import { realPath } from "../system/real-path.js";

/** The folder from which the script's imports are resolved. As in Node, it is that of a symbolic link's target. */
export function importFolder({ path }: Pick<CompiledScript, "path">): string {
  return dirname(realPath(sep, path));
}

/** Each file's real path, and its text when the script was bundled. */
export function importedFiles(script: CompiledScript): { path: string; text: string }[] {
  return Object.entries(script.modules?.sources ?? {}).map(([file, text]) => ({
    path: resolve(importFolder(script), file),
    text,
  }));
}

/** An import would otherwise put into a prompt what no agent or job of the run may read. */
export function checkImportsAllowed(
  script: CompiledScript,
  { permissions, directory }: Pick<Setup, "permissions" | "directory">,
  projectRoot: string,
): void {
  if (!script.modules) return;
  const root = realpathSync(projectRoot);
  const denied = new FileRules(rulesFor("read_file", permissions.deny), directory ?? "", "restricts");
  const secrets = secretPaths(permissions.sandbox, root);
  for (const { path } of importedFiles(script)) {
    const rule = denied.ruleFor(path, root);
    const isSecret = !isInside(importFolder(script), path) && secrets.some((secret) => isInside(secret, path));
    const reason = rule ? `the rule "${rule}" denies reading it` : isSecret && "the strict sandbox hides it";
    if (reason)
      throw new UsageError(`${script.file} imports ${displayPath(root, path)}, but ${reason}. Remove the import.`);
  }
}
