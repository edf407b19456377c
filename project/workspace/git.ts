import { constants } from "node:buffer";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { isDiskFull, messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";

/** stepflow's own git commands run no hook and ask for no passphrase, since nobody may be there. */
const UNATTENDED = "--no-optional-locks -c core.hooksPath=/dev/null -c commit.gpgSign=false -c gc.auto=0".split(" ");

/** These are cleared. Git sets them for hooks, and they would point every command at the user's checkout. */
const LOCATION_VARIABLES = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

export const AS_STEPFLOW = ["-c", "user.name=stepflow", "-c", "user.email=stepflow@localhost"];

/** A git command or a worktree operation has failed. It fails the task, which is not retried automatically. */
export class GitError extends Error {
  override readonly name = "GitError";
}

/** The repository's shared folder, and the one that holds the checkout's own HEAD and index. */
export interface GitFolders {
  common: string;
  checkout: string;
}

/** Runs git in one folder. */
export class Git {
  private readonly cwd: string;
  private readonly env: NodeJS.ProcessEnv;

  constructor(cwd: string, env: NodeJS.ProcessEnv = {}) {
    this.cwd = cwd;
    this.env = env;
  }

  in(cwd: string): Git {
    return new Git(cwd, this.env);
  }

  /** A copy with more environment variables. */
  with(env: NodeJS.ProcessEnv): Git {
    return new Git(this.cwd, { ...this.env, ...env });
  }

  run(...args: string[]): Promise<string> {
    return this.pipe("", ...args);
  }

  /** For a command that ends each item with a NUL. */
  async list(...args: string[]): Promise<string[]> {
    return (await this.run(...args)).split("\0").filter(Boolean);
  }

  /** Runs a command with `input` as its standard input. */
  async pipe(input: string, ...args: string[]): Promise<string> {
    return (await this.bytes(args, input)).toString();
  }

  /** For output that need not be text. */
  async bytes(args: string[], input?: string | Buffer): Promise<Buffer> {
    const options = {
      cwd: this.cwd,
      env: { ...process.env, ...LOCATION_VARIABLES, ...this.env },
      encoding: "buffer" as const,
      maxBuffer: constants.MAX_STRING_LENGTH,
    };
    try {
      const running = promisify(execFile)("git", [...UNATTENDED, ...args], options);
      // A broken pipe is ignored, since git's exit gives a better error.
      running.child.stdin?.on("error", () => undefined).end(input || undefined);
      return (await running).stdout;
    } catch (error) {
      const stderr = isRecord(error) && Buffer.isBuffer(error["stderr"]) ? error["stderr"].toString().trim() : "";
      // A GitError fails the task. A full disk is thrown as a plain Error, so that the task is retried.
      throw new (isDiskFull(stderr) ? Error : GitError)(`git failed in ${this.cwd}: ${stderr || messageOf(error)}`);
    }
  }

  /** Returns `undefined` if the command fails. */
  try(...args: string[]): Promise<string | undefined> {
    return this.run(...args).then(
      (output) => output.trimEnd(),
      () => undefined,
    );
  }

  /** Runs a command that commits, as the user or, if git has no identity configured, as stepflow. */
  async runAsAuthor(...args: string[]): Promise<string> {
    const hasAuthor = (await this.try("var", "GIT_COMMITTER_IDENT")) !== undefined;
    return this.run(...(hasAuthor ? [] : AS_STEPFLOW), ...args);
  }

  /** Returns `undefined` if it names no commit, or if git would read it as an option or an exclusion. */
  async commitOf(revision: string): Promise<string | undefined> {
    if (/^[-^]/.test(revision)) return undefined;
    return this.try("rev-parse", "--verify", "--quiet", `${revision}^{commit}`);
  }

  /** The id of the object that `revision` names, which must exist. */
  async idOf(revision: string): Promise<string> {
    return (await this.run("rev-parse", "--verify", revision)).trimEnd();
  }

  /** A commit is its own ancestor. */
  async isAncestor(ancestor: string, descendant: string): Promise<boolean> {
    return (await this.try("merge-base", "--is-ancestor", ancestor, descendant)) !== undefined;
  }

  /** The absolute path of one of git's own files, such as `index`. */
  async pathOf(name: string): Promise<string> {
    return (await this.run("rev-parse", "--path-format=absolute", "--git-path", name)).replace(/\n$/, "");
  }

  /** The files that differ from HEAD, untracked ones included and ignored ones not. */
  async uncommittedFiles(): Promise<string[]> {
    const status = await this.run("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames");
    return status.split("\0").flatMap((line) => line.slice(3) || []);
  }
}
