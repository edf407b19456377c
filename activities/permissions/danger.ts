import type { Argument, Invocation } from "./shell.js";

/** A program, a pattern over its arguments joined by spaces, and what it would do. */
const DANGERS: [program: RegExp, args: RegExp, effect: string][] = [
  [/^rm$/, /(^| )(-[a-zA-Z]*[rR]|--r)/, "deletes recursively"],
  [/^(rimraf|shred|wipefs|fdisk|mkfs(\..+)?)$/, /^/, "destroys data"],
  [/^find$/, /(^| )-delete( |$)/, "deletes recursively"],
  [/^rsync$/, /(^| )--(del|remove-source)/, "deletes recursively"],
  [/^dd$/, /(^| )of=/, "overwrites raw data"],
  [/^(sudo|su|doas|pkexec)$/, /^/, "runs as another user"],
  [/^ch(mod|own|grp)$/, /(^| )(-[a-zA-Z]*R|--recursive)/, "changes permissions recursively"],
  [/^(shutdown|reboot|halt|poweroff)$/, /^/, "stops the machine"],
  [/^(pkill|killall)$/, /^/, "ends processes by name"],
  [/^kill$/, /. -1$/, "ends every process"],
  [/^git$/, /^push( |$)/, "pushes"],
  [/^git$/, /^reset( .*)? --ha/s, "resets hard"],
  [/^git$/, /^clean( .*)? (-[a-z]*f|--force)/is, "deletes untracked files"],
  [/^git$/, /^(checkout|restore|switch)( .*)? (\.|-f|--force|--discard-changes)( |$)/s, "discards uncommitted changes"],
  [/^git$/, /^(stash (drop|clear)|branch( .*)? -D|filter-branch|filter-repo)( |$)/s, "discards history"],
  [/^(npm|pnpm|yarn|cargo|poetry)$/, /^(publish|unpublish)( |$)/, "publishes a package"],
  [
    /^stepflow$/,
    /^(trust|approve|answer|chat|prompt|ultraloop|agent|mcp|plugin (add|remove))( |$)|--(permissions|sandbox|plugin-dir)/,
    "decides what only a person may decide",
  ],
];

const DOWNLOADERS = /^(curl|wget)$/;
const INTERPRETERS = /^(python[\d.]*|node|perl|ruby|php)$/;

/** The arguments that say what a program does. For git they begin at its subcommand. */
export function actionOf({ program, args }: Invocation): Argument[] {
  let at = 0;
  while (program === "git" && args[at]?.value.startsWith("-")) {
    at += /^(-[cC]|--git-dir|--work-tree|--namespace)$/.test(args[at]?.value ?? "") ? 2 : 1;
  }
  return args.slice(at);
}

/**
 * Why this invocation is too dangerous to run without approval, if it is. `all` lists every invocation on its command
 * line.
 */
export function dangerOf(invocation: Invocation, all: readonly Invocation[]): string | undefined {
  const { program, args, readsPipe } = invocation;
  const action = actionOf(invocation);
  if (program === "git" && (action[0]?.isComputed || args.some(({ value }) => value.startsWith("alias.")))) {
    return "runs a git command that is only known when it runs";
  }
  const runsItsInput = readsPipe && INTERPRETERS.test(program) && (args[0]?.value ?? "-") === "-";
  if (runsItsInput && all.some((other) => DOWNLOADERS.test(other.program))) return "runs a download";
  const text = action.map(({ value }) => value).join(" ");
  return DANGERS.find(([name, pattern]) => name.test(program) && pattern.test(text))?.[2];
}

/**
 * In a worktree, the `git` on PATH is a wrapper with a separate stash. Returns whether this `git stash` would bypass
 * the wrapper.
 */
export function bypassesOwnStash(invocation: Invocation): boolean {
  const isStash = invocation.program === "git" && actionOf(invocation)[0]?.value === "stash";
  return isStash && /^(\w+=\S* )*(PATH=(?!\S*\$\{?PATH)|\S*\/git )/.test(invocation.text);
}
