// The paths that a command line visibly reads, changes or moves into.
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { realPath } from "../../project/system/real-path.js";
import { actionOf } from "./danger.js";
import type { CommandLine, Invocation } from "./shell.js";

export interface PathAccess {
  /**
   * `write` changes a file's content. `change` is any other change, such as a new folder. `replace` may change anything
   * under the path. `discard` is a `replace` that loses uncommitted work. `stage` changes git's index or HEAD, and
   * `switch` also whichever files git finds to differ.
   */
  kind: "read" | "enter" | "write" | "change" | "replace" | "discard" | "stage" | "switch";
  real: string;
  invocation?: Invocation;
}

type Named = [kind: PathAccess["kind"], paths: string[]];

const READERS =
  /^(cat|tac|head|tail|less|more|nl|od|xxd|strings|base64|sort|uniq|cut|diff|cmp|source|\.|cp|scp|rsync|tar|zip|ln)$/;
/** Their first operand is a pattern or a program. */
const FILTERS = /^([ef]?grep|rg|sed|[gm]?awk|jq|yq)$/;
const FORMATTERS = /^(prettier|eslint|biome|oxlint|ruff|gofmt|goimports|clang-format|rubocop|shfmt)$/;

/** Git commands that change the files, the index or HEAD. */
const GIT_WRITERS =
  /^(checkout|switch|restore|reset|clean|merge|rebase|cherry-pick|revert|pull|am|add|commit|rm|mv|stash(?! (list|show))|apply(?!.* --(check|stat|numstat)))( |$)/s;

/** By program, the option whose value is a file or a folder that it writes. */
const OUTPUT_OPTIONS: [program: RegExp, option: RegExp][] = [
  [/^(curl|sort|git|gcc|cc|pandoc)$/, /^(-o|--output)$/],
  [/^wget$/, /^(-[OP]|--output-document)$/],
  [/^(cp|mv|ln|install)$/, /^(-t|--target-directory)$/],
  [/^find$/, /^-f(print[f0]?|ls)$/],
  [/^dd$/, /^of$/],
];

function optionValues(words: string[], option: RegExp): string[] {
  return words.flatMap((word, at) => {
    const [, name = word, value = words[at + 1]] = /^([\w-]+)=(.*)$/s.exec(word) ?? [];
    return option.test(name) && value !== undefined ? value : [];
  });
}

/** The operands of a program like `sed`, without the script that it is given. */
function filesAfterScript(words: string[]): string[] {
  const takesScript = (word = ""): boolean =>
    /^(-[a-zA-Z]*[efE]|--expression|--file|--regexp)$/.test(word) && word !== "-E";
  const operands = words.filter((word, at) => word !== "" && !word.startsWith("-") && !takesScript(words[at - 1]));
  return words.some((word) => takesScript(word) || /^--(expression|file|regexp)=/.test(word))
    ? operands
    : operands.slice(1);
}

function namedByGit(invocation: Invocation, folder: string): Named[] {
  const [command = "", ...words] = actionOf(invocation).map(({ value }) => value);
  if (!GIT_WRITERS.test([command, ...words].join(" "))) return [];
  const has = (option: RegExp): boolean => words.some((word) => option.test(word));
  const operands = words.includes("--")
    ? words.slice(words.indexOf("--") + 1)
    : words.filter((word, at) => !word.startsWith("-") && !/^(-[bBs]|--source)$/.test(words[at - 1] ?? ""));
  // Without `--`, an operand of `checkout` that names no file is a branch.
  const isPath = (word: string): boolean =>
    words.includes("--") || word.includes("*") || existsSync(join(folder, word));
  const isIndexOnly = has(/^(--cached|--staged|-S)$/) && !has(/^(--worktree|-W)$/);
  const paths = isIndexOnly ? [] : command === "checkout" ? operands.filter(isPath) : operands;
  if (paths.length === 0 || !/^(checkout|restore|rm|mv|clean)$/.test(command)) {
    const keepsFiles = /^(add|commit|reset|rm|restore)$/.test(command) || (operands.length <= 1 && has(/^-[bc]$/));
    return [
      ["enter", ["."]],
      [keepsFiles && !has(/^--hard$/) ? "stage" : "switch", ["."]],
    ];
  }
  const discards = /^(checkout|restore)$/.test(command)
    ? !has(/^--(ours|theirs)$/)
    : command === "rm" && has(/^(-r?fr?|--force)$/);
  return [[discards ? "discard" : "replace", paths]];
}

function namedBy(invocation: Invocation, folder: string): Named[] {
  const { program } = invocation;
  const words = invocation.args.map(({ value }) => value);
  const operands = words.filter((word) => !word.startsWith("-"));
  const has = (option: RegExp): boolean => words.some((word) => option.test(word));
  const outputs = OUTPUT_OPTIONS.flatMap(([name, option]) => (name.test(program) ? optionValues(words, option) : []));
  const extracts =
    (program === "tar" && /^(-?[a-zA-Z]*x|--extract)/.test(words[0] ?? "")) ||
    (program === "unzip" && !has(/^-[lptv]/));
  const inPlace = /^(sed|perl|ruby|yq)$/.test(program) && has(/^(-[a-z0-9E]*i|--in-?place)/);
  const table: [applies: boolean, ...Named][] = [
    [READERS.test(program), "read", operands],
    [FILTERS.test(program), "read", filesAfterScript(words)],
    [/^(>|tee|rm|mv|touch|truncate)$/.test(program), "write", operands],
    [/^(cp|ln|install)$/.test(program) && outputs.length === 0, "write", operands.slice(-1)],
    [
      program === "cp" && outputs.length === 0,
      "change",
      operands.slice(0, -1).map((one) => join(operands.at(-1) ?? "", basename(one))),
    ],
    [inPlace, "write", filesAfterScript(words)],
    [/^g?awk$/.test(program) && words.includes("inplace"), "change", operands.slice(2)],
    [/^(rm|rimraf|mv)$/.test(program), "replace", program === "mv" ? operands.slice(0, -1) : operands],
    [/^(mkdir|rmdir|unlink|shred|sponge|patch|ed|ex|dos2unix)$/.test(program), "change", operands],
    [/^ch(mod|own|grp)$/.test(program), "change", has(/^-[rwx]+$/) ? operands : operands.slice(1)],
    [program === "rsync", "change", operands.slice(-1)],
    [extracts, "change", [optionValues(words, /^(-[Cd]|--directory)$/)[0] ?? "."]],
    [FORMATTERS.test(program) && has(/^(-[wi]|--write|--fix)$/), "change", operands],
    [program === "find" && has(/^-delete$/), "replace", startsOfFind(words)],
    [true, "change", outputs],
  ];
  const named = table.flatMap(([applies, kind, paths]): Named[] => (applies ? [[kind, paths]] : []));
  return program === "git" ? [...named, ...namedByGit(invocation, folder)] : named;
}

function startsOfFind(words: string[]): string[] {
  const end = words.findIndex((word) => /^[-(!]/.test(word));
  return end === 0 ? ["."] : words.slice(0, end === -1 ? undefined : end);
}

/** Returns nothing for a path that is only known when the command runs. */
function resolveWord(folder: string, word: string): string[] {
  const path = word.replace(/^\$\{?HOME\}?(?=\/|$)/, "~").replace(/^(\$\{?PWD\}?|\$\(pwd\)|`pwd`)(?=\/|$)/, ".");
  return /^[$`<>]|^-$/.test(path) ? [] : [realPath(folder, path)];
}

export function accessesOf({ invocations, inputs }: CommandLine, cwd: string): PathAccess[] {
  const accesses: PathAccess[] = [];
  let folder = cwd;
  /** After `cd $dir`, a `cd ..` most likely leads back, so `cwd` stands in for both. */
  let isFolderKnown = true;
  /** What `{}` stands for in the command of a `find -exec`. */
  let found: string[] = [];
  for (const invocation of invocations) {
    const { program, args } = invocation;
    const words = args.map(({ value }) => value);
    if (program === "find") found = startsOfFind(words);
    if (program === "cd" || program === "pushd") {
      const target = words.at(-1) ?? "~";
      const [real] = resolveWord(folder, target);
      isFolderKnown = real !== undefined && (isFolderKnown || /^[/~]/.test(target));
      folder = real && (isFolderKnown || !target.startsWith("..")) ? real : cwd;
      accesses.push({ kind: "enter", real: folder, invocation });
    }
    const globalOptions = words.slice(0, words.length - actionOf(invocation).length);
    const own = optionValues(globalOptions, /^(-C|--work-tree)$/).reduce(
      (from, word) => resolveWord(from, word)[0] ?? from,
      folder,
    );
    for (const [kind, paths] of namedBy(invocation, own)) {
      for (const path of paths) {
        const isFound = path === "{}" && kind !== "read";
        const reals = (isFound ? found : [path]).flatMap((word) => resolveWord(own, word));
        accesses.push(...reals.map((real) => ({ kind: isFound ? ("replace" as const) : kind, real, invocation })));
      }
    }
  }
  const redirected = inputs.flatMap((word) => [cwd, folder].flatMap((from) => resolveWord(from, word)));
  return [...accesses, ...redirected.map((real) => ({ kind: "read" as const, real }))];
}
