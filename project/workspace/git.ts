import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";

/** stepflow's own git commands run no hook and ask for no passphrase, since nobody may be there. */
const UNATTENDED = [
  "--no-optional-locks",
  "-c",
  "core.hooksPath=/dev/null",
  "-c",
  "commit.gpgSign=false",
  "-c",
  "gc.auto=0",
];

/** Set when stepflow is started from a git hook, where they would point every command at the user's checkout. */
const LOCATION_VARIABLES = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

export class GitError extends Error {
  override readonly name = "GitError";
}

export async function git(cwd: string, ...args: string[]): Promise<string> {
  try {
    const options = { cwd, env: { ...process.env, ...LOCATION_VARIABLES }, maxBuffer: 64 * 1024 * 1024 };
    return (await promisify(execFile)("git", [...UNATTENDED, ...args], options)).stdout;
  } catch (error) {
    const said = isRecord(error) && typeof error["stderr"] === "string" ? error["stderr"].trim() : "";
    throw new GitError(`git failed in ${cwd}: ${said || messageOf(error)}`);
  }
}

/** For a command whose failure is an answer. */
export function tryGit(cwd: string, ...args: string[]): Promise<string | undefined> {
  return git(cwd, ...args).then(
    (output) => output.trimEnd(),
    () => undefined,
  );
}

export function commitOf(cwd: string, revision: string): Promise<string | undefined> {
  return tryGit(cwd, "rev-parse", "--verify", "--quiet", `${revision}^{commit}`);
}

/** The files that differ from HEAD, untracked ones included and ignored ones not. */
export async function uncommittedFiles(cwd: string): Promise<string[]> {
  const status = await git(cwd, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames");
  return status.split("\0").flatMap((line) => line.slice(3) || []);
}

/** Runs a command that commits, as the user or, where git knows of none, as stepflow. */
export async function gitAsAuthor(cwd: string, ...args: string[]): Promise<string> {
  const hasAuthor = (await tryGit(cwd, "var", "GIT_COMMITTER_IDENT")) !== undefined;
  return git(cwd, ...(hasAuthor ? [] : ["-c", "user.name=stepflow", "-c", "user.email=stepflow@localhost"]), ...args);
}
