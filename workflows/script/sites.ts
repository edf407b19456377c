import { decode, type SourceMapMappings } from "@jridgewell/sourcemap-codec";
import type { SourceMap } from "../../protocol/setup/script.js";

const FRAME = /^ +at .*? \((?!<)(.+):(\d+):(\d+)\)$/gm;

/** Turns the interpreter's stack traces into places in the files that the user wrote. */
export class Sites {
  private readonly bundles = new Map<string, { files: SourceMap["files"]; lines: SourceMapMappings }>();

  addBundle(name: string, { files, mappings }: SourceMap): void {
    this.bundles.set(name, { files, lines: decode(mappings) });
  }

  /** The innermost place that the stack names, as `file:line:column`. It is in a package only if all of them are. */
  of(stack: unknown): string | undefined {
    let inPackage: string | undefined;
    for (const [, name = "", below, column] of String(stack).matchAll(FRAME)) {
      // Code is evaluated below one line that declares its globals.
      const line = Number(below) - 1;
      if (line === 0) continue;
      const bundle = this.bundles.get(name);
      if (!bundle) return `${name}:${line}:${column}`;
      const segments = bundle.lines[line - 1] ?? [];
      const [, source = -1, row = 0, offset = 0] = segments.findLast(([at]) => at < Number(column)) ?? [];
      const file = bundle.files[source];
      if (file && !file.isPackage) return `${file.name}:${row + 1}:${offset + 1}`;
      if (file) inPackage ??= `${file.name}:${row + 1}:${offset + 1}`;
    }
    return inPackage;
  }
}
