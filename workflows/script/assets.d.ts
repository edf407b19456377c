// scripts/build.js generates this module. WebAssembly is in base64, since a workflow cannot read files.
export const INTERPRETER: string;
export const EXTENSIONS: Record<string, string>;
/** The guest folder, compiled to a function from a `Bridge` to a `Guest`. */
export const PRELUDE: string;
