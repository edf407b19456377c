// The user's files that a script imports.
import { realpathSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { Setup } from "../../protocol/runs/run.js";
import { rulesFor } from "../../protocol/setup/rules.js";
import type { CompiledScript } from "../../protocol/setup/script.js";
import { FileRules } from "../file-rules.js";
import { KeyMask } from "../key-mask.js";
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
  { permissions, directory, models }: Pick<Setup, "permissions" | "directory"> & Partial<Pick<Setup, "models">>,
  projectRoot: string,
): void {
  if (!script.modules) return;
  const root = realpathSync(projectRoot);
  const denied = new FileRules(rulesFor("read_file", permissions.deny), directory ?? "", "restricts");
  const secrets = secretPaths(permissions.sandbox, root);
  const keys = new KeyMask(models?.keyVariables ?? []);
  const whyRefused = (path: string, text: string): string | undefined => {
    const rule = denied.ruleFor(path, root);
    if (rule) return `the rule "${rule}" denies reading it`;
    if (keys.text(text) !== text) return "it holds one of your API keys, which would be stored with the run";
    // The secrets include the folders of the user's own scripts.
    const isSecret = !isInside(importFolder(script), path) && secrets.some((secret) => isInside(secret, path));
    return isSecret ? "the strict sandbox hides it" : undefined;
  };
  for (const { path, text } of importedFiles(script)) {
    const reason = whyRefused(path, text);
    if (reason)
      throw new UsageError(`${script.file} imports ${displayPath(root, path)}, but ${reason}. Remove the import.`);
  }
}
