import { hexToBytes } from "@noble/hashes/utils.js";
import { QuickJS, type QuickJSOptions } from "quickjs-wasi";
import { EXTENSIONS, INTERPRETER } from "./assets.js";
import { MEMORY_LIMIT_MIB } from "./messages.js";

interface Wasm {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => object;
}

const STACK_BYTES = 256 * 1024;

const compiled = new Map<string, object>();

/** A QuickJS that has no clock, no time zone and no way out, made without leaving the workflow's activation. */
export async function createQuickJS(
  hooks: Pick<QuickJSOptions, "interruptHandler" | "onUnhandledRejection">,
): Promise<QuickJS> {
  const scope = globalThis as unknown as { WebAssembly: Wasm };
  const real = scope.WebAssembly;
  const compile = (hex: string): object => {
    const module = compiled.get(hex) ?? new real.Module(hexToBytes(hex));
    compiled.set(hex, module);
    return module;
  };
  // The real `instantiate` settles outside the activation, and the sandbox's own object is frozen.
  const instantiate = (module: object, imports: object): object => new real.Instance(module, imports);
  scope.WebAssembly = Object.create(real, { instantiate: { value: instantiate } }) as Wasm;
  try {
    return await QuickJS.create({
      ...hooks,
      wasm: compile(INTERPRETER),
      extensions: Object.entries(EXTENSIONS).map(([name, hex]) => ({ name, wasm: compile(hex) })),
      memoryLimit: MEMORY_LIMIT_MIB * 1024 * 1024,
      maxStackSize: STACK_BYTES,
      timezoneOffset: 0,
      wasi: (memory: { buffer: ArrayBuffer }) => ({
        clock_time_get(_clock: number, _precision: bigint, result: number): number {
          new DataView(memory.buffer).setBigUint64(result, 0n, true);
          return 0;
        },
      }),
    });
  } finally {
    scope.WebAssembly = real;
  }
}
