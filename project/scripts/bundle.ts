// Bundles what a script imports. The script's own file stays out of the bundle, so it may have a top-level `return`.
import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import { decode, encode } from "@jridgewell/sourcemap-codec";
import { type BuildFailure, build, type Message } from "esbuild";
import { BIND_IMPORTS, type CompiledScript, type ScriptModules, type SourceMap } from "../../protocol/setup/script.js";
import { displayPath } from "../paths.js";
import { importFolder } from "./imported-files.js";
import type { ScriptImport } from "./imports.js";
import { ModuleLoader } from "./module-loader.js";
import { CompileError } from "./parse.js";

const ENTRY = "<imports>";

export interface BundleOptions {
  cwd: string;
  /** Throws if the script may not import the file. */
  checkRead?: (path: string) => unknown;
}

/** One line for each of the script's imports, so that an error's line names the import. */
function entryOf(imports: ScriptImport[]): string {
  const lines = imports.map(({ from, bindings }) =>
    bindings.length === 0
      ? `import ${from};`
      : bindings.map(({ clause }) => `import ${clause} from ${from};`).join(" "),
  );
  const getters = imports.flatMap(({ bindings }) => bindings.map(({ name }) => `get ${name}() { return ${name}; }`));
  return [...lines, `${BIND_IMPORTS}({ __proto__: null, ${getters.join(", ")} });`].join("\n");
}

class Bundler {
  private readonly cwd: string;
  private readonly script: CompiledScript;
  private readonly imports: ScriptImport[];
  private readonly folder: string;
  private readonly loader: ModuleLoader;

  constructor(script: CompiledScript, imports: ScriptImport[], { cwd, checkRead }: BundleOptions) {
    this.cwd = realpathSync(cwd);
    this.script = script;
    this.imports = imports;
    this.folder = importFolder(script);
    this.loader = new ModuleLoader(this.folder, checkRead);
  }

  async bundle(): Promise<ScriptModules> {
    const { outputFiles, warnings } = await build({
      stdin: { contents: entryOf(this.imports), sourcefile: ENTRY, resolveDir: this.folder },
      absWorkingDir: this.cwd,
      outfile: "modules.js",
      write: false,
      bundle: true,
      format: "esm",
      target: "es2023",
      supported: { "import-meta": false },
      // A package's build for web workers is the one that needs neither Node nor a page.
      platform: "browser",
      conditions: ["worker", "module"],
      charset: "utf8",
      sourcemap: "external",
      sourcesContent: false,
      logLevel: "silent",
      plugins: [this.loader.plugin],
    }).catch((error: Partial<BuildFailure>) => {
      const [first] = error.errors ?? [];
      throw this.loader.refusal ?? (first ? this.errorFor(first) : error);
    });
    const usesImportMeta = warnings.find(({ id }) => id === "empty-import-meta");
    if (usesImportMeta) throw this.errorFor({ ...usesImportMeta, text: "A script's modules have no import.meta." });
    const textOf = (suffix: string): string => outputFiles.find(({ path }) => path.endsWith(suffix))?.text ?? "";
    const sources = [...this.loader.sources].map(([path, text]) => [relative(this.folder, path), text] as const);
    return {
      code: textOf(".js"),
      sourceMap: this.sourceMapOf(textOf(".map")),
      sources: Object.fromEntries(sources.sort(([a], [b]) => (a < b ? -1 : 1))),
    };
  }

  /** Keeps only the lines of packages' code, and not its columns, which would be most of the map. */
  private sourceMapOf(json: string): SourceMap {
    const { sources, mappings } = JSON.parse(json) as { sources: string[]; mappings: string };
    const files = sources.map((source) => {
      const path = resolve(this.cwd, decodeURIComponent(source));
      return { name: displayPath(this.cwd, path), isPackage: !this.loader.sources.has(path) };
    });
    const lines = decode(mappings).map((line) =>
      line.filter(([, file = -1], at) => at === 0 || !files[file]?.isPackage),
    );
    return { files, mappings: encode(lines) };
  }

  /** Places the error in a file that the user wrote. One in a package goes to the import that led there. */
  private errorFor({ text, location }: Message): CompileError {
    const { file = ENTRY, line = 1, column = 0 } = location ?? {};
    const path = resolve(this.cwd, file);
    const origin = this.loader.originOf(path);
    const name = /^Could not resolve "(.*)"$/.exec(text)?.[1];
    const where = `${displayPath(this.cwd, path)}:${line}`;
    const problem = name === undefined ? text.replace(/\.?$/, ".") : this.loader.whyMissing(name);
    const reason = origin ? `The package "${origin.name}" cannot be used, because of ${where}. ${problem}` : problem;
    const importer = origin?.importer ?? path;
    const source = this.loader.sources.get(importer);
    if (source !== undefined) {
      const at = origin ? source.split("\n").findIndex((one) => isImportOf(origin.name, one)) + 1 : line;
      return new CompileError(displayPath(this.cwd, importer), { line: at, column: origin ? 1 : column + 1 }, reason);
    }
    const statement = origin ? this.imports.find(({ from }) => isImportOf(origin.name, from)) : this.imports[line - 1];
    return new CompileError(this.script.file, statement?.place ?? { line: 1, column: 1 }, reason);
  }
}

function isImportOf(name: string, text: string): boolean {
  return text.includes(`"${name}"`) || text.includes(`'${name}'`);
}

/** Rejects with a `CompileError` that names the file and line. */
export function bundleImports(
  script: CompiledScript,
  imports: ScriptImport[],
  options: BundleOptions,
): Promise<ScriptModules> {
  return new Bundler(script, imports, options).bundle();
}
