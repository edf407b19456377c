// Decides what a script's imports mean, and reads their files for the bundler.
import { statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, extname } from "node:path";
import type { Loader, OnLoadArgs, OnLoadResult, OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from "esbuild";
import { messageOf } from "../../protocol/errors.js";
import { USE_A_TASK } from "../../protocol/setup/script-api.js";
import { findPackage, isInside, packagePath } from "../paths.js";
import { readUserText } from "../system/files.js";
import { needsNode } from "./imports.js";

const MAX_IMPORTED_BYTES = 8 * 1024 * 1024;

const TOO_LARGE = "A script may import 8 MiB in all, and this goes past it. Have a job or an agent read large files.";
const NOT_THE_LIBRARY =
  'The package "stepflow" is for Node programs that start runs. In a script, agent(), job() and the rest are globals, and need no import.';

const CODE: Record<string, Loader> = {
  ".js": "js",
  ".mjs": "js",
  ".cjs": "js",
  ".jsx": "jsx",
  ".ts": "ts",
  ".mts": "ts",
  ".cts": "ts",
  ".tsx": "tsx",
  ".json": "json",
};

/** The folder and the name of the innermost package around a file. */
const PACKAGE = /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/;

interface Origin {
  /** The module's name, as it was imported. */
  name: string;
  importer: string;
}

function packageOf(name: string): string {
  return name.split("/", name.startsWith("@") ? 2 : 1).join("/");
}

/** Whether `zod` in this folder can give its schemas as JSON Schema, which it can from 4.2 on. */
function hasUsableZod(folder: string): boolean {
  const manifest = findPackage(folder, "zod");
  if (manifest === undefined) return false;
  const { version = "" } = JSON.parse(readUserText(manifest)) as { version?: string };
  return version.localeCompare("4.2", "en", { numeric: true }) >= 0;
}

export class ModuleLoader {
  /** The text of the files that are no package's, by real path. */
  readonly sources = new Map<string, string>();
  /** What `checkRead` threw. The bundler would keep only its message. */
  refusal: unknown;
  private readonly folder: string;
  private readonly checkRead: ((path: string) => unknown) | undefined;
  /** By package, its first import. */
  private readonly origins = new Map<string, Origin>();
  private readonly ownZod = dirname(createRequire(import.meta.url).resolve("zod/package.json"));
  private bytes = 0;

  /** `folder` is the script's. */
  constructor(folder: string, checkRead?: (path: string) => unknown) {
    this.folder = folder;
    this.checkRead = checkRead;
  }

  get plugin(): Plugin {
    return {
      name: "stepflow",
      setup: (build) => {
        build.onResolve({ filter: /^[^./]|^\/\// }, (args) => this.resolve(args, build));
        build.onLoad({ filter: /^/, namespace: "file" }, (args) => this.load(args));
        build.onLoad({ filter: /^/, namespace: "types" }, () => ({ contents: "" }));
      },
    };
  }

  /** For a file of a package, the import in one of the user's files that led to it. */
  originOf(path: string): Origin | undefined {
    let origin: Origin | undefined;
    for (let steps = this.origins.size; steps > 0; steps--) {
      const next = this.origins.get(this.packageAt(origin?.importer ?? path) ?? "");
      if (!next) break;
      origin = next;
    }
    return origin;
  }

  whyMissing(name: string): string {
    if (isBuiltin(name) || name.startsWith("node:")) return needsNode(name);
    if (/^[./]/.test(name)) return `There is no file "${name}".`;
    return `There is no module "${name}". Install its package in the project, or begin a file's path with "./".`;
  }

  /** A script that is itself part of a package has that package's files as its own. */
  private packageAt(path: string): string | undefined {
    const [folder, name] = PACKAGE.exec(path) ?? [];
    return folder !== undefined && !isInside(folder, this.folder) ? name : undefined;
  }

  private resolve(args: OnResolveArgs, build: PluginBuild): OnResolveResult | Promise<OnResolveResult> | undefined {
    const { path: name, importer, kind, resolveDir } = args;
    if (resolveDir === packagePath() && args.pluginData) return undefined;
    const refuse = (text: string): OnResolveResult => ({ errors: [{ text }] });
    if (/^(https?:)?\/\//.test(name))
      return refuse("A script cannot import from an address. Install the package in the project.");
    if (!this.origins.has(packageOf(name))) this.origins.set(packageOf(name), { name, importer });
    // A package may name a replacement for one of Node's modules, or try to load it and do without.
    if (this.packageAt(importer)) return undefined;
    if (isBuiltin(name)) return refuse(this.whyMissing(name));
    if (name === "stepflow/globals") return { path: name, namespace: "types" };
    if (packageOf(name) === "stepflow") return refuse(NOT_THE_LIBRARY);
    if (packageOf(name) !== "zod" || hasUsableZod(resolveDir)) return undefined;
    return build.resolve(name, { kind, resolveDir: packagePath(), pluginData: true });
  }

  private load({ path, with: { type } }: OnLoadArgs): OnLoadResult | undefined {
    try {
      if (!isInside(this.ownZod, path)) this.checkRead?.(path);
    } catch (error) {
      this.refusal ??= error;
      return { errors: [{ text: messageOf(error) }] };
    }
    try {
      return this.read(path, type === "text" ? "text" : CODE[extname(path).toLowerCase()]);
    } catch (error) {
      // The bundler gives an error that is returned, but not one that is thrown, the place of the import.
      return { errors: [{ text: messageOf(error) }] };
    }
  }

  /** Any file that is neither code nor JSON is text. The bundler reads a package's code itself. */
  private read(path: string, loader: Loader = "text"): OnLoadResult | undefined {
    const stats = statSync(path);
    this.bytes += stats.size;
    if (this.bytes > MAX_IMPORTED_BYTES) throw new Error(TOO_LARGE);
    if (!stats.isFile()) throw new Error(`${path} is not a regular file.`);
    if (extname(path) === ".node") throw new Error(`A native addon needs Node. ${USE_A_TASK}`);
    const isPackage = this.packageAt(path) !== undefined;
    if (isPackage && loader !== "text") return undefined;
    const contents = readUserText(path);
    if (!isPackage) this.sources.set(path, contents);
    return { contents, loader };
  }
}
