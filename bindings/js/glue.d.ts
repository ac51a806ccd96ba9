// Emscripten's glue, which the build puts beside the compiled TypeScript.

import type { NativeModule } from "./engine/native.js";

/** Makes an instance from a binary that the caller instantiates. */
export default function createModule(options: {
  wasmMemory: WebAssembly.Memory;
  instantiateWasm(
    imports: WebAssembly.Imports,
    receive: (instance: WebAssembly.Instance) => void,
  ): void;
}): Promise<NativeModule>;
