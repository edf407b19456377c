import { QuickJS, type QuickJSOptions } from "quickjs-wasi";
import { EXTENSIONS, INTERPRETER } from "./assets.js";
import { MEMORY_LIMIT_MIB } from "./messages.js";

interface Wasm {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: object };
}

const STACK_BYTES = 256 * 1024;
const MAX_GROWTH_BYTES = 128 * 1024 * 1024;

const compiled = new Map<string, object>();

function decode(base64: string): Uint8Array {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

interface Heap {
  memory: { buffer: ArrayBuffer };
  wasm_malloc(bytes: number): number;
  wasm_free(address: number): void;
}

export interface Sandbox {
  vm: QuickJS;
  /**
   * Doubles the WebAssembly memory if it has grown since the last call. By itself it grows in steps of 64 KiB, and each
   * step makes V8 run a full garbage collection.
   */
  growMemory: () => void;
}

function memoryGrower(heap: Heap): () => void {
  let size = heap.memory.buffer.byteLength;
  return () => {
    if (heap.memory.buffer.byteLength === size) return;
    heap.wasm_free(heap.wasm_malloc(Math.min(heap.memory.buffer.byteLength, MAX_GROWTH_BYTES)));
    size = heap.memory.buffer.byteLength;
  };
}

/** Creates a QuickJS with no clock, time zone or I/O, within a single workflow activation. */
export async function createQuickJS(
  hooks: Pick<QuickJSOptions, "interruptHandler" | "onUnhandledRejection">,
): Promise<Sandbox> {
  const scope = globalThis as unknown as { WebAssembly: Wasm };
  const real = scope.WebAssembly;
  const compile = (base64: string): object => {
    const module = compiled.get(base64) ?? new real.Module(decode(base64));
    compiled.set(base64, module);
    return module;
  };
  // The real `instantiate` would resolve after the workflow activation, so a synchronous one replaces it. The sandbox's
  // `WebAssembly` object is frozen, so the replacement goes on a derived object.
  let heap: Heap | undefined;
  const instantiate = (module: object, imports: object): object => {
    const instance = new real.Instance(module, imports);
    heap ??= instance.exports as Heap;
    return instance;
  };
  scope.WebAssembly = Object.create(real, { instantiate: { value: instantiate } }) as Wasm;
  try {
    const vm = await QuickJS.create({
      ...hooks,
      wasm: compile(INTERPRETER),
      extensions: Object.entries(EXTENSIONS).map(([name, base64]) => ({ name, wasm: compile(base64) })),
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
    return { vm, growMemory: memoryGrower(heap as Heap) };
  } finally {
    scope.WebAssembly = real;
  }
}
