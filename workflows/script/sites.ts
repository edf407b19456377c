import { decode, type SourceMapMappings } from "@jridgewell/sourcemap-codec";
import type { SourceMap } from "../../protocol/setup/script.js";

const FRAME = /^ +at .*? \((?!<)(.+):(\d+):(\d+)\)$/gm;
/** The frame of the function with which esbuild's bundles run a module when it is first needed. */
const MODULE_LOADER = /^ +at __(?:require|init)\d* /m;

/** Turns the interpreter's stack traces into places in the files that the user wrote. */
export class Sites {
  private readonly bundles = new Map<string, { files: SourceMap["files"]; lines: SourceMapMappings }>();

  addBundle(name: string, { files, mappings }: SourceMap): void {
    this.bundles.set(name, { files, lines: decode(mappings) });
  }

  /** The innermost place that the stack names, as `file:line:column`. It is in a package only if all of them are. */
  of(stack: unknown): string | undefined {
    let inPackage: string | undefined;
    for (const { site, isPackage } of this.frames(stack)) {
      if (!isPackage) return site;
      inPackage ??= site;
    }
    return inPackage;
  }

  /** Whether only packages' code is running, apart from the import that is loading it. */
  areAllInPackages(stack: string): boolean {
    return [...this.frames(stack.split(MODULE_LOADER)[0])].every(({ isPackage }) => isPackage);
  }

  private *frames(stack: unknown): Generator<{ site: string; isPackage: boolean }> {
    for (const [, name = "", below, column] of String(stack).matchAll(FRAME)) {
      // Code is evaluated below one line that declares its globals.
      const line = Number(below) - 1;
      const bundle = this.bundles.get(name);
      if (!bundle && line > 0) yield { site: `${name}:${line}:${column}`, isPackage: false };
      const segments = bundle?.lines[line - 1] ?? [];
      const [, source = -1, row = 0, offset = 0] = segments.findLast(([at]) => at < Number(column)) ?? [];
      const file = bundle?.files[source];
      if (file) yield { site: `${file.name}:${row + 1}:${offset + 1}`, isPackage: file.isPackage };
    }
  }
}
