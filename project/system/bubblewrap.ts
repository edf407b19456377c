import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { headline } from "../../protocol/text.js";
import { onPath } from "./programs.js";

type Bubblewrap = { program: string; problem?: undefined } | { program?: undefined; problem: string };

const PROBE_LIMIT_MS = 20_000;
const HOW_TO_INSTALL = "Install it with `sudo apt install bubblewrap` or `conda install -c conda-forge bubblewrap`.";

/**
 * Without a user namespace of its own, a command could reach the real files through /proc/<pid>/root of another process.
 * Bubblewrap makes one for other users by itself. For root it would map no other user, so that `tar` and `chown` would
 * fail. This script maps them all while bubblewrap waits.
 */
const AS_ROOT = `
coproc {
  read -r -d '}' && [[ $REPLY =~ child-pid[^0-9]*([0-9]+) ]] || exit
  for map in uid_map gid_map; do
    ranges=
    while read -r first _ count; do ranges+="$first $first $count"$'\\n'; done </proc/self/$map
    command -p cat <<<"\${ranges%?}" >/proc/\${BASH_REMATCH[1]}/$map
  done
  echo
}
exec "$0" --unshare-user --userns-block-fd 8 --info-fd 9 --cap-drop CAP_SYS_ADMIN "$@" \\
  8</dev/fd/\${COPROC[0]} 9>/dev/fd/\${COPROC[1]}`;

/** The command line that starts a sandbox with these options. */
export function bubblewrapCommand(program: string, options: string[]): [string, ...string[]] {
  return process.getuid?.() === 0 ? ["bash", "-c", AS_ROOT, program, ...options] : [program, ...options];
}

/** Runs `true` in a sandbox with these further options. Returns the error, if there is one. */
function trySandbox(program: string, options: string[]): string | undefined {
  const [command, ...args] = bubblewrapCommand(program, ["--ro-bind", "/", "/", ...options, "true"]);
  const { status, stderr, error } = spawnSync(command, args, { encoding: "utf8", cwd: "/", timeout: PROBE_LIMIT_MS });
  return status === 0 ? undefined : headline(error?.message ?? stderr, 200) || `exit code ${status}`;
}

function probe(): Bubblewrap {
  if (process.platform !== "linux")
    return { problem: "The sandbox needs bubblewrap, which runs only on Linux and WSL 2." };
  const program = onPath("bwrap");
  if (!program) return { problem: `The sandbox needs bubblewrap, and bwrap is not on PATH. ${HOW_TO_INSTALL}` };
  const error = trySandbox(program, []);
  if (error === undefined) return { program };
  const fix =
    "It needs user namespaces. On Ubuntu, give bwrap an AppArmor profile that allows them. In a container, allow them there.";
  return { problem: `The sandbox needs bubblewrap, which does not work here (${error}). ${fix}` };
}

const probes = new Map<string | undefined, Bubblewrap>();

/** The `bwrap` on PATH, if it works on this machine. It is tried once in each process. */
export function findBubblewrap(): Bubblewrap {
  const found = probes.get(process.env["PATH"]) ?? probe();
  probes.set(process.env["PATH"], found);
  return found;
}

export const NO_OVERLAY =
  "bubblewrap cannot mount an overlay on this project. So an agent that only reads or has `writable` can write only in folders that exist, and `readOnly` holds only for paths that exist. Install bubblewrap 0.11 or later, which conda-forge has.";

const overlayProbes = new Map<string, boolean>();

/** Whether bubblewrap can mount an overlay on the folder, which takes its version 0.11 and Linux 5.11. */
export function canOverlay(program: string, folder: string): boolean {
  // In a user namespace, overlayfs cannot copy a file that belongs to another user or group.
  const { uid, gid } = statSync(folder);
  const isOwn = process.getuid?.() === 0 || (uid === process.getuid?.() && gid === process.getgid?.());
  const works =
    overlayProbes.get(folder) ?? (isOwn && !trySandbox(program, ["--overlay-src", folder, "--tmp-overlay", folder]));
  overlayProbes.set(folder, works);
  return works;
}
