// What `--sandbox strict` adds: a read-only machine, a temporary folder of the run's own, and no secrets or network.
import { existsSync, mkdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, relative, sep } from "node:path";
import { MCP_FILE } from "../../project/claude/setup.js";
import { isInside } from "../../project/paths.js";
import { realPath } from "../../project/system/real-path.js";
import { worktreesHome } from "../../project/worktrees/location.js";
import type { SandboxSettings } from "../../protocol/setup/permissions.js";
import type { FileLimits } from "../permissions/file-limits.js";
import type { Mount } from "./mounts.js";

const TEMPORARY = "/tmp";

/** Package managers' caches in the home folder, with the variable that moves each. */
const CACHES = {
  ".cache": "XDG_CACHE_HOME",
  ".npm": "npm_config_cache",
  ".local/share/pnpm/store": undefined,
  ".yarn": "YARN_GLOBAL_FOLDER",
  ".bun/install/cache": "BUN_INSTALL_CACHE_DIR",
  ".cargo": undefined,
  "go/pkg": undefined,
  ".m2": undefined,
  ".gradle": "GRADLE_USER_HOME",
};

/** A read-only mount does not stop a connection to a socket, so the folders that hold services' sockets are emptied. */
const SOCKET_FOLDERS = ["/run", "/var/tmp", "/mnt/wslg"];
/** What programs need of those folders. */
const KEPT = ["/etc/resolv.conf", "/run/current-system"];

interface Strictness {
  settings: SandboxSettings;
  limits: FileLimits;
  gitDir: string | undefined;
  /** The folder that commands see as /tmp. */
  temporary: string;
  mayOverlay(folder: string): boolean;
}

/** Keeps the projects and programs that are in the real /tmp, or under something else that is hidden. */
function keptVisible({ limits, settings }: Strictness, hidden: string[]): string[] {
  const programs = (process.env["PATH"] ?? "").split(delimiter).filter((folder) => folder.startsWith(sep));
  const needed = [
    homedir(),
    limits.projectRoot,
    limits.runFolder,
    worktreesHome(),
    ...limits.readable,
    ...programs,
    ...KEPT,
  ];
  const reals = [...needed, ...settings.readable].map((path) => realPath(limits.projectRoot, path));
  return reals.flatMap((path) => [
    ...(hidden.some((folder) => isInside(folder, path) && folder !== path) ? [path] : []),
    ...(isInside(TEMPORARY, path) && path !== TEMPORARY
      ? [join(TEMPORARY, relative(TEMPORARY, path).split(sep)[0] ?? "")]
      : []),
  ]);
}

export function strictSandbox(given: Strictness): { mounts: Mount[]; options: string[]; env: Record<string, string> } {
  const { settings, limits, gitDir, temporary } = given;
  mkdirSync(temporary, { recursive: true });
  const opened = settings.writable.map((path) => realPath(limits.projectRoot, path));
  const hidden = [...SOCKET_FOLDERS.map((path) => realPath(sep, path)), ...limits.secrets].filter(existsSync);
  const env: Record<string, string> = { TMPDIR: TEMPORARY };
  const caches: Mount[] = [];
  for (const [name, variable] of Object.entries(CACHES)) {
    const path = realPath(sep, join(homedir(), name));
    if (opened.some((folder) => isInside(folder, path))) continue;
    if (existsSync(path) && given.mayOverlay(path)) caches.push({ path, kind: "overlay" });
    else if (variable) env[variable] = join(TEMPORARY, "cache", name);
  }
  // Git or the next run would carry out what these say, outside the sandbox.
  const trusted = [
    ...(gitDir ? ["config", "hooks"].map((name) => join(gitDir, name)) : []),
    ...[".claude", MCP_FILE].map((name) => join(limits.projectRoot, name)),
  ];
  const mounts: Mount[] = [
    { path: TEMPORARY, kind: "replaced", source: temporary, isWritable: true },
    ...[...new Set(keptVisible(given, hidden))].map((path): Mount => ({ path, kind: "visible" })),
    ...caches,
    ...hidden.map(
      (path): Mount =>
        statSync(path).isDirectory() ? { path, kind: "emptied" } : { path, kind: "replaced", source: "/dev/null" },
    ),
    ...[...opened.filter((path) => !limits.isInProject(path)), ...limits.roots, ...(gitDir ? [gitDir] : [])].map(
      (path): Mount => ({ path, kind: "open" }),
    ),
    ...trusted.filter((path) => !opened.includes(path)).map((path): Mount => ({ path, kind: "closed" })),
  ];
  const isolation = ["--unshare-pid", "--unshare-ipc", ...(settings.network ? [] : ["--unshare-net"])];
  return { mounts, options: [...isolation, "--dev", "/dev", "--proc", "/proc"], env };
}
