import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { replaceFile } from "../system/files.js";

/** The folder, in a worktree's git directory, that holds its own stash. */
const STASH_FOLDER = "stepflow-stash";

/**
 * Git has one stash for all worktrees, and no setting to change that. So commands find this `git` first on PATH. In a
 * worktree of a run, it runs `git stash` with the worktree's files, index and objects, and with refs of its own.
 */
const WRAPPER = `#!/usr/bin/env bash
rest=
IFS=: read -r -a folders <<<"$PATH"
for folder in "\${folders[@]}"; do [ "$folder/git" -ef "$0" ] || rest=\${rest:+$rest:}$folder; done
PATH=$rest

given=("$@") options=()
while [[ $1 == -* ]]; do
  case $1 in -C | -c | --git-dir | --work-tree | --namespace | --config-env) options+=("$1") && shift ;; esac
  options+=("$1") && shift
done
query() { git "\${options[@]}" "$@" 2>/dev/null </dev/null; }
[ "$1" = stash ] || [[ $# -gt 0 && $(query config --get "alias.$1") =~ (^|git )stash ]] || exec git "\${given[@]}"
own=$(query rev-parse --absolute-git-dir)
stash=$own/${STASH_FOLDER}
[ -d "$stash" ] || exec git "\${given[@]}"
if [ "$1" != stash ] || [ "$2" = branch ]; then
  echo "stepflow: this worktree has a stash of its own, which aliases and 'git stash branch' cannot use. Use plain 'git stash' and 'git stash pop'." >&2
  exit 1
fi

mkdir -p "$stash/refs"
for name in objects config info lfs shallow; do
  [ -L "$stash/$name" ] || [ ! -e "$own/../../$name" ] || ln -s "../../../$name" "$stash/$name"
done
head=$(query rev-parse HEAD) && top=$(query rev-parse --show-toplevel) || exit
echo "$head" >"$stash/HEAD"
GIT_INDEX_FILE=\${GIT_INDEX_FILE:-$own/index} exec git "\${options[@]}" --git-dir="$stash" --work-tree="$top" "$@"
`;

/** `folder` is the folder that holds the run's worktrees. */
export async function installGitWrapper(folder: string): Promise<void> {
  await mkdir(join(folder, ".bin"), { recursive: true });
  await replaceFile(join(folder, ".bin", "git"), WRAPPER, { mode: 0o755 });
}

/** The variables with which a command finds the wrapper. */
export function gitWrapperEnv(folder: string): NodeJS.ProcessEnv {
  return { PATH: [join(folder, ".bin"), process.env["PATH"]].filter(Boolean).join(delimiter) };
}

export async function enableOwnStash(gitDir: string): Promise<void> {
  await mkdir(join(gitDir, STASH_FOLDER), { recursive: true });
}

export function hasStashedChanges(gitDir: string): boolean {
  return existsSync(join(gitDir, STASH_FOLDER, "refs", "stash"));
}
