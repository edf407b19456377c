import { homedir } from "node:os";
import { join, sep } from "node:path";
import type { SandboxSettings } from "../protocol/setup/permissions.js";
import { claudeHome } from "./claude/files.js";
import { isInside, stepflowHome } from "./paths.js";
import { realPath } from "./system/real-path.js";

const IN_HOME = `
  .ssh .gnupg .password-store .local/share/keyrings .netrc .git-credentials .config/git/credentials .config/gh
  .aws .azure .config/gcloud .kube .docker .terraform.d .vault-token .pgpass .config/temporalio
  .npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token
  .stepcode .claude.json .codex .gemini .local/share/opencode .mozilla .config/google-chrome .config/chromium
  .bash_history .zsh_history .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .config/fish`;

/** What `--sandbox strict` hides. Shells' start-up files are among them, since people export their keys there. */
export function secretPaths(sandbox: SandboxSettings | undefined, projectRoot: string): string[] {
  if (sandbox?.mode !== "strict") return [];
  const opened = [...sandbox.readable, ...sandbox.writable].map((path) => realPath(projectRoot, path));
  const inHome = IN_HOME.trim().split(/\s+/);
  const paths = [...inHome.map((name) => join(homedir(), name)), stepflowHome(), claudeHome()];
  // Opening a folder above a secret, such as `~`, does not open the secret.
  return paths
    .map((path) => realPath(sep, path))
    .filter((path) => !opened.includes(path) && !isInside(path, projectRoot));
}
