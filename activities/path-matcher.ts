import picomatch from "picomatch";

/** Returns a test of whether a path is or lies under one of `entries`, each of which is a relative path or a glob. */
export function matcherOf(entries: string[]): (path: string) => boolean {
  const folders = entries.map((entry) => `${entry.replace(/\/$/, "")}/`);
  const matchesGlob = picomatch([...entries, ...folders.map((folder) => `${folder}**`)], { dot: true });
  return (path) =>
    entries.includes(".") || folders.some((folder) => `${path}/`.startsWith(folder)) || matchesGlob(path);
}
