// Counts what some work asks of WebGPU, in Node or in a page.

/** @param {() => Promise<unknown>} work */
export async function countGpuCalls(work) {
  const counts = { dispatches: 0, submits: 0, readBacks: 0, pipelines: 0, buffers: 0, uploads: 0 };
  /** @type {[keyof typeof counts, { prototype: object }, string][]} */
  const methods = [
    ["dispatches", GPUComputePassEncoder, "dispatchWorkgroups"],
    ["submits", GPUQueue, "submit"],
    ["readBacks", GPUBuffer, "mapAsync"],
    ["pipelines", GPUDevice, "createComputePipelineAsync"],
    ["buffers", GPUDevice, "createBuffer"],
    ["uploads", GPUQueue, "writeBuffer"],
  ];
  const restorers = methods.map(([counter, { prototype }, name]) => {
    const original = Reflect.get(prototype, name);
    /** @this {object} @param {unknown[]} args */
    function counted(...args) {
      counts[counter]++;
      return original.apply(this, args);
    }
    Reflect.set(prototype, name, counted);
    return () => Reflect.set(prototype, name, original);
  });
  try {
    await work();
  } finally {
    for (const restore of restorers) restore();
  }
  return counts;
}
