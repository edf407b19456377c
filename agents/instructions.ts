// Finds AGENTS.md, CLAUDE.md and .claude/rules, and the files that they import.
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import picomatch from "picomatch";
import { claudeHome, textsOf } from "../project/claude/files.js";
import { displayPath, isInside } from "../project/paths.js";
import { filesUnder, isFile, readUserText, unlessMissing } from "../project/system/files.js";
import { messageOf } from "../protocol/errors.js";
import type { Instruction } from "../protocol/setup/instructions.js";
import { needsTrust, reportTo, type SetupProblem } from "../protocol/setup/problems.js";
import { readOptionalFrontMatter } from "./front-matter.js";

const NAMES = ["AGENTS.md", "CLAUDE.md", join(".claude", "CLAUDE.md"), "CLAUDE.local.md"];
const MAX_IMPORT_DEPTH = 4;
const MAX_BYTES = 1024 * 1024;

const CODE = /^ {0,3}(`{3,}|~{3,})[^]*?(?:^ {0,3}\1|(?![^]))|`[^`\n]*`/;
const CODE_OR_COMMENT = new RegExp(`(${CODE.source.replace("\\1", "\\2")})|^ {0,3}<!--[^]*?-->\\n?`, "gm");

function importsIn(text: string): string[] {
  const prose = text.replace(new RegExp(CODE, "gm"), "");
  return [...prose.matchAll(/(?<!\S)@((?:\\ |\S)+)/g)].map(([, path = ""]) => path.replaceAll("\\ ", " "));
}

/** Any word after an `@` is tried as a path, so one that the system rejects is no error. */
function isReachableFile(path: string): boolean {
  return existsSync(path) && isFile(path);
}

export interface InstructionScope {
  /** The root of the project, or of the worktree that is read. */
  root: string;
  /** The project's files may bring in files from outside it. */
  isTrusted: boolean;
  /** Globs of absolute paths that are left out. */
  excludes?: readonly string[];
  /** False for a file that a deny rule covers. */
  mayRead(real: string): boolean;
}

/** Reads files of instructions, each at most once. */
export class InstructionReader {
  readonly found: (Instruction & { path: string })[] = [];
  readonly problems: SetupProblem[] = [];
  private readonly scope: InstructionScope;
  private readonly seen = new Set<string>();

  constructor(scope: InstructionScope) {
    this.scope = scope;
  }

  /** The user's own files, and then those of each folder from the top of the file system down to `cwd`. */
  readDownTo(cwd: string): void {
    for (const path of [join(homedir(), ".stepcode", "agent", "AGENTS.md"), claudeHome("CLAUDE.md")]) this.read(path);
    this.readRules(claudeHome("rules"), this.scope.root);
    const folders = [cwd];
    for (let above = dirname(cwd); above !== folders[0]; above = dirname(above)) folders.unshift(above);
    for (const folder of folders) this.readFolder(folder);
  }

  readFolder(folder: string): void {
    for (const name of NAMES) this.read(join(folder, name));
    if (isInside(this.scope.root, folder)) this.readRules(join(folder, ".claude", "rules"), folder);
  }

  private readRules(folder: string, base: string): void {
    for (const path of filesUnder(folder, /\.md$/i)) this.read(path, { base });
  }

  /** Returns the file's text, or `undefined` if it is not to be used. `from` is the file that brings it in. */
  private textOf(path: string, from: string): string | undefined {
    const { root, isTrusted, excludes = [] } = this.scope;
    const real = isReachableFile(path) ? realpathSync(path) : undefined;
    if (!real || this.seen.has(real) || picomatch.isMatch(path, [...excludes], { dot: true })) return undefined;
    const report = reportTo(this.problems, from);
    const subject = from === path ? "It" : displayPath(root, path);
    try {
      if (isInside(root, from) && !isTrusted && !isInside(realpathSync(root), real))
        report("warning", needsTrust(`${subject} leads outside the project, so it has`));
      else if (!this.scope.mayRead(real)) report("warning", `${subject} is left out, because a deny rule covers it.`);
      else if ((unlessMissing(() => statSync(real).size) ?? 0) > MAX_BYTES)
        report("warning", `${subject} is left out, because it is larger than 1 MiB.`);
      else return this.seen.add(real) && readUserText(path);
    } catch (error) {
      report("warning", messageOf(error).replace(path, subject));
    }
    return undefined;
  }

  /** `base` is set for a rule: it is the folder that the rule's `paths` are relative to. */
  private read(path: string, { base = "", from = path, depth = 0, onlyFor }: Partial<Origin> = {}): void {
    const source = this.textOf(path, from);
    if (source === undefined) return;
    const { fields, body } = base
      ? readOptionalFrontMatter(source)
      : { fields: {} as Record<string, unknown>, body: source };
    // A list with an unquoted `*` is not valid YAML, and arrives as its text.
    const globs = textsOf(fields["paths"]).flatMap((list) => list.split(/\n|,(?![^{]*\})/));
    const folder = displayPath(this.scope.root, base);
    const scoped =
      globs.length > 0
        ? { folder, globs: globs.map((glob) => glob.replace(/^[\s"'[]*(- )?[\s"']*|[\s"']+\]?$/g, "")) }
        : onlyFor;
    const text = body.replace(CODE_OR_COMMENT, "$1").trim();
    const name = isInside(this.scope.root, path) ? displayPath(this.scope.root, path) : path.replace(homedir(), "~");
    if (text !== "" && !this.found.some((other) => other.text === text && !other.onlyFor))
      this.found.push({ path, name, text, onlyFor: scoped });
    for (const given of depth < MAX_IMPORT_DEPTH ? importsIn(text) : []) {
      const forms = [given, given.replace(/#.*|[.,;:!?)]+$/, "")];
      const target = forms
        .map((form) => resolve(dirname(path), form.replace(/^~(?=\/)/, homedir())))
        .find(isReachableFile);
      if (target) this.read(target, { from: path, depth: depth + 1, onlyFor: scoped });
    }
  }
}

interface Origin extends Pick<Instruction, "onlyFor"> {
  base: string;
  from: string;
  depth: number;
}
