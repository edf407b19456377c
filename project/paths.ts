import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

/** In the home folder, and in a project's root. */
export const CONFIG_FILE = join(".stepcode", "config.toml");

export function packagePath(...parts: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve("stepflow/package.json")), ...parts);
}

export function packageInfo(): Record<"name" | "version" | "description", string> {
  return createRequire(import.meta.url)("stepflow/package.json") as Record<"name" | "version" | "description", string>;
}

/**
 * The package.json of the package that an `import` in `folder` finds. `require.resolve` would also search NODE_PATH,
 * which under pnpm leads to stepflow's own dependencies.
 */
export function findPackage(folder: string, name: string): string | undefined {
  const manifest = join(folder, "node_modules", name, "package.json");
  if (existsSync(manifest)) return manifest;
  return dirname(folder) === folder ? undefined : findPackage(dirname(folder), name);
}

/** Where the engine's state and the trust list live. */
export function stepflowHome(...parts: string[]): string {
  return resolve(process.env["STEPFLOW_HOME"] || defaultHome(), ...parts);
}

/** Where the replies that runs reuse are stored. */
export function cacheFolder(): string {
  return resolve(process.env["STEPFLOW_CACHE_DIR"] || stepflowHome("cache"));
}

/** Holds a run's overlays, and its temporary folder under `--sandbox strict`, until the run ends. */
export function sandboxFolder(runId: string, ...parts: string[]): string {
  return stepflowHome("sandbox", runId, ...parts);
}

export function defaultHome(): string {
  return join(homedir(), ".stepcode", "stepflow");
}

/** `cwd` and the folders above it up to the repository's root. Outside a repository, `cwd` alone. */
export function projectFolders(cwd: string): string[] {
  const folders: string[] = [];
  for (let folder = cwd; folders.at(-1) !== folder; folder = dirname(folder)) {
    folders.push(folder);
    if (existsSync(join(folder, ".git"))) return folders;
  }
  return [cwd];
}

export function projectRoot(cwd: string): string {
  return projectFolders(cwd).at(-1) ?? cwd;
}

export function isInside(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/** `path` as a person in `cwd` would write it. */
export function displayPath(cwd: string, path: string): string {
  return isInside(cwd, path) ? relative(cwd, path) || "." : path;
}
