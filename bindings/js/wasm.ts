// Chooses, fetches and instantiates the binary. Everything here is static and free of `import()`, as
// bundlers and service workers need.

import { messageOf } from "./base/check.js";
import { HeddleError } from "./base/error.js";
import type { NativeModule } from "./engine/native.js";
import createModule from "./glue.js";
import { isResponse, Loader, labelOf, type Source } from "./io/bytes.js";

/**
 * The SIMD instructions that the engine uses: WebAssembly's relaxed SIMD, which is faster, or its
 * baseline SIMD.
 */
export type Simd = "relaxed" | "baseline";

/** The engine's WebAssembly binary: its bytes, its location, or a compiled module. */
export type WasmSource = Source | WebAssembly.Module;

/** Whether the host takes a function `(v128) -> v128` that applies this SIMD opcode. */
function validates(...opcode: number[]): boolean {
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const types = [1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b];
  const functions = [3, 2, 1, 0];
  const body = [0, 0x20, 0, 0xfd, ...opcode, 0x0b];
  const code = [10, body.length + 2, 1, body.length, ...body];
  return WebAssembly.validate(new Uint8Array([...header, ...types, ...functions, ...code]));
}

/** The fastest instruction set that the host runs. */
export function bestSimd(): Simd {
  // i8x16.popcnt, and i32x4.relaxed_trunc_f32x4_s.
  if (typeof WebAssembly !== "object" || !validates(0x62)) {
    throw new HeddleError(
      "unsupported",
      "Heddle needs WebAssembly with SIMD, which this host lacks",
    );
  }
  return validates(0x81, 0x02) ? "relaxed" : "baseline";
}

/** The package's own binaries. Bundlers find the files by these literals. */
const PACKAGED = {
  "heddle-baseline.wasm": () => new URL("./heddle-baseline.wasm", import.meta.url),
  "heddle-baseline-threads.wasm": () => new URL("./heddle-baseline-threads.wasm", import.meta.url),
  "heddle-relaxed.wasm": () => new URL("./heddle-relaxed.wasm", import.meta.url),
  "heddle-relaxed-threads.wasm": () => new URL("./heddle-relaxed-threads.wasm", import.meta.url),
};

/** The file name of a binary. */
export type WasmName = keyof typeof PACKAGED;

/** All of those. */
export const WASM_NAMES = Object.keys(PACKAGED) as WasmName[];

/** Where the package keeps a binary. */
export function packagedWasm(name: WasmName): URL {
  return PACKAGED[name]();
}

/** In pages of 64 KiB: the 16 MiB and 4 GiB that the binaries are linked for. */
const MEMORY_LIMITS = { initial: 256, maximum: 65536 };

/** With less than 512 MiB, too few models would fit for threads to be worth it. */
const FEWEST_SHARED_PAGES = 8192;

/**
 * A shared memory cannot move, so it reserves its largest size at once. Phones may refuse that, and
 * are then asked for half as much.
 */
export function createSharedMemory(onLimit?: (mebibytes: number) => void): WebAssembly.Memory {
  for (let { maximum } = MEMORY_LIMITS; ; maximum /= 2) {
    try {
      const memory = new WebAssembly.Memory({ ...MEMORY_LIMITS, maximum, shared: true });
      if (maximum < MEMORY_LIMITS.maximum) onLimit?.(maximum / 16);
      return memory;
    } catch (error) {
      if (maximum === FEWEST_SHARED_PAGES) throw error;
    }
  }
}

async function compile(source: Source, label: string): Promise<WebAssembly.Module> {
  const loader = new Loader();
  try {
    const answer = await loader.request(source, label);
    // Streaming compiles during the download, and lets a browser cache the machine code.
    if (
      isResponse(answer) &&
      answer.ok &&
      answer.headers.get("content-type") === "application/wasm"
    ) {
      const spare = answer.clone();
      const streamed = await WebAssembly.compileStreaming(answer).catch(() => undefined);
      if (!streamed) return await compileWhole(loader, spare, label);
      await spare.body?.cancel();
      return streamed;
    }
    return await compileWhole(loader, answer, label);
  } finally {
    loader.close();
  }
}

/** Reading the file first lets the loader say what it is, if it is no binary. */
async function compileWhole(loader: Loader, source: Source, label: string) {
  const file = await loader.open(source, label);
  const bytes = new Uint8Array(file.size);
  file.read(bytes, 0);
  return WebAssembly.compile(bytes);
}

/** A binary that is running. */
export interface Instance {
  binary: WebAssembly.Module;
  module: NativeModule;
  /** Its memory, if it is a binary for threads. */
  shared: WebAssembly.Memory | undefined;
}

/** A new instance of a binary. One for threads takes `spare` as its memory, if that is given. */
export async function instantiate(
  source: WasmSource,
  spare?: WebAssembly.Memory,
): Promise<Instance> {
  const label = labelOf(source as Source, "the WebAssembly binary");
  try {
    const binary =
      source instanceof WebAssembly.Module ? source : await compile(source as Source, label);
    // A binary for threads leaves its static data to be copied: an address, and then the bytes.
    const [data] = WebAssembly.Module.customSections(binary, "heddle.data");
    const shared = data && (spare ?? createSharedMemory());
    if (shared) {
      const address = new DataView(data).getUint32(0, true);
      new Uint8Array(shared.buffer).set(new Uint8Array(data, 4), address);
    }
    const module = await new Promise<NativeModule>((resolve, reject) => {
      createModule({
        wasmMemory: shared ?? new WebAssembly.Memory(MEMORY_LIMITS),
        instantiateWasm(imports, receive) {
          WebAssembly.instantiate(binary, imports).then(receive).catch(reject);
        },
      }).then(resolve, reject);
    });
    return { binary, module, shared };
  } catch (cause) {
    if (cause instanceof HeddleError) throw cause;
    throw new HeddleError("load-failed", `could not start ${label}: ${messageOf(cause)}`, {
      cause,
    });
  }
}
