// What a script may use. The interpreter enforces it, and `stepflow check` looks for breaches without running anything.

export const OPTIONS = {
  agent: [
    "label",
    "phase",
    "agentType",
    "schema",
    "model",
    "effort",
    "retries",
    "timeoutMs",
    "isolation",
    "worktree",
    "toolProfile",
    "disallowedTools",
    "readOnly",
    "writable",
    "reuse",
  ],
  job: ["label", "phase", "cwd", "env", "timeoutMs", "worktree", "rerun"],
  ask: ["choices", "default", "timeoutMs", "label", "phase"],
  worktree: ["setup", "base"],
  iterate: [
    "spec",
    "maxIterations",
    "stopWhenSpecCoverage",
    "stagnationLimit",
    "planner",
    "developer",
    "qa",
    "artifactPath",
    "evidencePath",
    "check",
    "changeTests",
    "protect",
  ],
  finding: ["title", "severity", "rule", "path", "line", "quote", "detail", "proof", "revision", "phase"],
  prove: ["label", "phase"],
  testCommand: ["base", "timeoutMs", "phase"],
  pinCheck: ["cwd", "env", "worktree", "changeTests", "protect", "items"],
  // These two are no globals: a step of a proof, and the method of a pinned check.
  proof: ["command", "expect", "output", "base", "patch", "files", "edits", "timeoutMs"],
  run: ["label", "phase", "timeoutMs"],
};

export type Primitive = keyof typeof OPTIONS;

export function unknownOption(primitive: Primitive, name: string): string | undefined {
  const known = OPTIONS[primitive];
  return known.includes(name) ? undefined : `${primitive}() has no option "${name}". It has ${known.join(", ")}.`;
}

export const PHASE_TAKES_NO_CALLBACK =
  "phase() takes no callback. Call phase(title), then write the phase's steps after it.";

export function nondeterministic(call: "Math.random()" | "Date.now()" | "Date()" | "new Date()"): string {
  const instead =
    call === "Math.random()"
      ? "Vary by an item's index, or pass a seed in with --args."
      : "Pass the time in with --args.";
  return `${call} is not available, because a script must take the same path when it is resumed. ${instead}`;
}

export const USE_A_TASK = "Run a command with job(), or give the work to agent().";
const NO_MODULES = `A script has none of Node's modules, and loads others with \`import\`. ${USE_A_TASK}`;
const NO_PLACE = "A script does not know where it is. Its agents and jobs start in the working directory.";

/** For the missing globals that scripts try most often, what to use instead. */
export const MISSING_GLOBALS = new Map([
  ["require", NO_MODULES],
  ["fs", NO_MODULES],
  ["module", "Make the script's body its `export default`, or give its result with `return`."],
  ["process", `A script has no process. Pass values in with --args. ${USE_A_TASK}`],
  ["fetch", `A script has no network. ${USE_A_TASK}`],
  [
    "crypto",
    "A script has no random numbers, because it must take the same path when it is resumed. Number things by their index.",
  ],
  ["Buffer", `A script has none of Node's globals. ${USE_A_TASK}`],
  ["setInterval", "Write a loop around `await sleep(ms)`."],
  ["__dirname", NO_PLACE],
  ["__filename", NO_PLACE],
]);

/** stepflow's own globals, which globals.d.ts declares. */
export const SCRIPT_GLOBALS =
  "args phase log console agent parallel pipeline iterate workflow budget job ask sleep setTimeout clearTimeout worktree listFiles finding prove testCommand pinCheck".split(
    " ",
  );

/** The language's globals, as the interpreter has them. */
export const BUILT_IN_GLOBALS = `AggregateError Array ArrayBuffer AsyncDisposableStack BigInt BigInt64Array
  BigUint64Array Boolean DOMException DataView Date DisposableStack Error EvalError Float16Array Float32Array
  Float64Array Function Infinity Int16Array Int32Array Int8Array InternalError Iterator JSON Map Math NaN Number Object
  Promise Proxy RangeError ReferenceError Reflect RegExp Set SharedArrayBuffer String SuppressedError Symbol SyntaxError
  TypeError URIError URL URLSearchParams Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakSet atob btoa
  decodeURI decodeURIComponent encodeURI encodeURIComponent escape eval globalThis isFinite isNaN parseFloat parseInt
  queueMicrotask structuredClone undefined unescape`.split(/\s+/);
