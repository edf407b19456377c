// Follows a check's command through package scripts, Makefiles and shell scripts, to find what runs it.

import { posix } from "node:path";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { wrappedCommandAt } from "../permissions/shell.js";

/** The test script that `npm init` writes. */
export const NO_TEST_SCRIPT = /^echo .*no test specified/;

const PACKAGE_MANAGER = /\b(npm|pnpm|yarn|bun|npm-run-all|run-[sp]|concurrently|turbo|lerna|nx)\b|--run\b/;
const INTERPRETER = /^(node|tsx|ts-node|bun|deno|python[\d.]*|ruby|perl|php|(ba|z|da)?sh|source|\.)$/;
const PREFIX = /^(\w+=.*|if|then|do|else|!|\{|nyc|c8|cross-env|\d+)$/;
const CONFIG_FLAG =
  /^(-[cfpr]|--(config|configuration|require|import|loader|project|rcfile|file|opts|env-file|test-reporter))$/;
const CHECK_NAME = /(^|[^a-z])(test|check|verif|validat|lint|grade|assert|smoke|accept|ci([^a-z]|$))/i;
const TOOL_FOLDER = /(^|\/)(scripts?|tools?|ci|\.github)\//;
const SOURCE_FOLDER = /(^|\/)(src|lib|app|dist|build)\//;
const SHELL_SCRIPT = /^#!.*\b(ba|z|da)?sh\b/;
const TASK_FILES: Record<string, string[]> = {
  make: ["GNUmakefile", "makefile", "Makefile"],
  just: ["justfile", "Justfile", ".justfile"],
  task: ["Taskfile.yml", "Taskfile.yaml"],
  rake: ["Rakefile"],
};

/** All paths are relative to the workspace's root. */
export interface Runners {
  /** The words of the command and of all that it runs. */
  words: string[];
  /** The names of the package scripts that it runs. */
  scripts: string[];
  /** The scripts and settings that it names. Some may not exist: those must not be created. */
  files: string[];
  /** The paths that it names and that do not exist yet, so that making them is part of the work. */
  missing: string[];
}

export interface Tree {
  /** Returns `undefined` if there is no such file. */
  read(path: string): string | undefined;
  exists(path: string): boolean;
  /** The paths of the package.json files. */
  manifests: string[];
}

export function packageScripts(text = ""): Record<string, unknown> {
  const manifest = tryParseJson(text);
  return isRecord(manifest) && isRecord(manifest["scripts"]) ? manifest["scripts"] : {};
}

/** Looser than a shell's parser, since the text may be a Makefile, and `concurrently "npm test"` quotes a command. */
function commandsOf(text: string): string[][] {
  return text
    .replace(/\\\n/g, " ")
    .replace(/(^|\s)#.*/g, "")
    .split(/[;&|()`\n]+/)
    .map((part) =>
      part
        .replace(/(^|\s)(--?[\w-]+)=/g, "$1$2 ")
        .split(/[\s"'<>]+/)
        .map((word, at) => (at <= 1 ? word.replace(/^@/, "") : word))
        .filter(Boolean),
    );
}

/** The word that names the file which the command executes. */
function programOf(words: string[]): string | undefined {
  const [program = "", ...rest] = words.slice(words.findIndex((word) => !PREFIX.test(word)));
  const wrappedAt = wrappedCommandAt(posix.basename(program), rest);
  if (wrappedAt !== undefined && wrappedAt < rest.length) return programOf(rest.slice(wrappedAt));
  if (!INTERPRETER.test(posix.basename(program))) return program;
  return rest.find((word, at) => !word.startsWith("-") && word !== "run" && !CONFIG_FLAG.test(rest[at - 1] ?? ""));
}

class Tracer {
  readonly words = new Set<string>();
  readonly scripts = new Set<string>();
  readonly files = new Set<string>();
  readonly missing = new Set<string>();
  private readonly tree: Tree;
  private readonly followed = new Set<string>();
  /** The scripts of each package.json, which are read when a command first names a package manager. */
  private packages: { path: string; scripts: Record<string, unknown> }[] | undefined;

  constructor(tree: Tree) {
    this.tree = tree;
  }

  /** `isIndirect` is set for a text that the check's own command leads to. */
  follow(text: string, cwd: string, isIndirect: boolean): void {
    const key = `${cwd}\0${text}`;
    if (this.followed.has(key)) return;
    this.followed.add(key);
    const folders = [cwd];
    for (const words of commandsOf(text)) {
      for (const word of words) this.words.add(posix.basename(word));
      const entered = words[words.findIndex((word) => /^(cd|-C|--prefix|--dir|--cwd)$/.test(word)) + 1 || -1];
      if (entered) folders.push(posix.join(folders.at(-1) ?? cwd, entered));
      if (PACKAGE_MANAGER.test(words.join(" "))) this.followScripts(words);
      for (const folder of folders) this.followFiles(words, folder, isIndirect);
    }
  }

  private followScripts(words: string[]): void {
    const names = words.map((word) => (word === "t" ? "test" : word.replace(/^npm:/, "")));
    const isNamed = (name: string): boolean =>
      names.some((word) => (word.includes(":*") ? name.startsWith(word.split("*")[0] ?? "") : word === name));
    this.packages ??= this.tree.manifests.map((path) => ({ path, scripts: packageScripts(this.tree.read(path)) }));
    for (const { path, scripts } of this.packages) {
      const reached = Object.keys(scripts).filter(
        (name) => isNamed(name) && !NO_TEST_SCRIPT.test(String(scripts[name])),
      );
      for (const name of reached.flatMap((one) => [`pre${one}`, one, `post${one}`])) {
        this.scripts.add(name);
        const text = scripts[name];
        if (typeof text === "string") this.follow(text, posix.dirname(path), true);
      }
    }
  }

  private followFiles(words: string[], cwd: string, isIndirect: boolean): void {
    const program = programOf(words);
    for (const [at, word] of words.entries()) {
      const path = posix.join(cwd, word.replace(/^\$\{?\w+\}?\//, "").replace(/::.*/, ""));
      if (word.startsWith("/") || cwd.startsWith("..") || path.startsWith("..")) continue;
      for (const name of Object.hasOwn(TASK_FILES, word) ? (TASK_FILES[word] ?? []) : [])
        this.followScript(posix.join(cwd, name), cwd);
      // Python looks in the working directory first, so a new file there would replace the module.
      const shadows =
        words[at - 1] === "-m" ? [`${word}.py`, `${word}/__init__.py`].map((one) => posix.join(cwd, one)) : [];
      if (!shadows.some((one) => this.tree.exists(one))) for (const one of shadows) this.files.add(one);
      const text = this.tree.read(path);
      if (text === undefined) {
        if (!isIndirect && /[./]/.test(word) && !this.tree.exists(path)) this.missing.add(path.replace(/\/$/, ""));
      } else if (
        word === program &&
        (SHELL_SCRIPT.test(text) || /\.(ba)?sh$/.test(path) || /^((ba|z|da)?sh|source|\.)$/.test(words[at - 1] ?? ""))
      ) {
        this.followScript(path, cwd);
      } else if (word === program ? this.isRunner(path, text, isIndirect) : this.isSetting(path, words[at - 1])) {
        this.files.add(path);
      }
    }
  }

  private followScript(path: string, cwd: string): void {
    const text = this.tree.read(path);
    this.files.add(path);
    if (text !== undefined) for (const folder of new Set([cwd, posix.dirname(path)])) this.follow(text, folder, true);
  }

  /** `node app.js` runs the code that is to be fixed, and `node check.js` runs the check. */
  private isRunner(path: string, text: string, isIndirect: boolean): boolean {
    if (CHECK_NAME.test(posix.basename(path))) return !SOURCE_FOLDER.test(path);
    const isChecking = /\bassert\b|\bexpect\(|\bthrow new Error\(.*expected/i.test(text);
    return !SOURCE_FOLDER.test(path) && (isIndirect || isChecking || TOOL_FOLDER.test(path));
  }

  private isSetting(path: string, previous = ""): boolean {
    return (
      (CONFIG_FLAG.test(previous) && !SOURCE_FOLDER.test(path) && previous !== "-f") || /expected|golden/i.test(path)
    );
  }
}

export function findRunners(command: string, cwd: string, tree: Tree): Runners {
  const tracer = new Tracer(tree);
  tracer.follow(command, cwd || ".", false);
  const { words, scripts, files, missing } = tracer;
  return { words: [...words], scripts: [...scripts], files: [...files], missing: [...missing] };
}
