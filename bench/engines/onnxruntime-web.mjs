// onnxruntime-web's WebAssembly and WebGPU providers. It has no state of its own, so outputs are
// fed back, and stay on any GPU meanwhile.

import { mapValues } from "../../tests/models/compare.mjs";

/** @typedef {import("onnxruntime-web").Tensor} Tensor */

/** The WebGPU build is made for pages: it would fetch its binary, and Node fetches no files. */
async function importWebGpuBuild() {
  const ort = await import("onnxruntime-web/webgpu");
  if (globalThis.process?.versions.node) {
    const { readFile } = await import("node:fs/promises");
    const binary = import.meta.resolve("onnxruntime-web/ort-wasm-simd-threaded.asyncify.wasm");
    ort.env.wasm.wasmBinary = await readFile(new URL(binary));
  }
  return ort;
}

/** @type {import("./index.mjs").Start} */
export async function start({ threads, device }) {
  const isGpu = device === "webgpu";
  const ort = await (isGpu ? importWebGpuBuild() : import("onnxruntime-web"));
  /** @param {import("../workload.mjs").Tensors} recorded */
  const tensors = (recorded) =>
    mapValues(recorded, ({ dtype, data, shape }) => {
      return new ort.Tensor(/** @type {Tensor["type"]} */ (dtype), data, shape);
    });
  ort.env.wasm.numThreads = threads;
  ort.env.logLevel = "error";
  return {
    threads,
    async load({ file, steps, state, initial }, files) {
      const [model, weights] = await Promise.all([files.read(file), files.read(`${file}.data`)]);
      const session = await ort.InferenceSession.create(/** @type {Uint8Array} */ (model), {
        executionProviders: [isGpu ? "webgpu" : "wasm"],
        preferredOutputLocation: Object.fromEntries(
          Object.values(state).map((output) => [output, isGpu ? "gpu-buffer" : "cpu"]),
        ),
        graphOptimizationLevel: "all",
        externalData: weights ? [{ path: `${file}.data`, data: weights }] : [],
      });
      // It overwrites the setting if the host denies it threads.
      if (ort.env.wasm.numThreads !== threads) throw new Error(`it cannot use ${threads} threads`);

      const feeds = steps.map((step) => tensors(step.feeds));
      /** @type {Record<string, Tensor>} */
      let carried = {};
      return {
        async run(step) {
          const outputs = await session.run({ ...feeds[step], ...carried });
          if (isGpu) for (const tensor of Object.values(carried)) tensor.dispose();
          carried = mapValues(state, (output) => /** @type {Tensor} */ (outputs[output]));
          return mapValues(steps[step]?.outputs ?? {}, (_, name) => {
            const { type, dims, data } = /** @type {Tensor} */ (outputs[name]);
            return { dtype: type, shape: dims, data };
          });
        },
        restart() {
          carried = tensors(initial);
        },
        dispose: () => session.release(),
      };
    },
  };
}
