// Counts what some work asks of WebGPU, in Node or in a page.

/** @param {() => Promise<unknown>} work */
export async function countGpuCalls(work) {
  const counts = {
    dispatches: 0,
    copies: 0,
    submits: 0,
    readBacks: 0,
    pipelines: 0,
    buffers: 0,
    bindGroups: 0,
    uploads: 0,
  };
  /** @type {[keyof typeof counts, { prototype: object }, string][]} */
  const methods = [
    ["dispatches", GPUComputePassEncoder, "dispatchWorkgroups"],
    ["copies", GPUCommandEncoder, "copyBufferToBuffer"],
    ["submits", GPUQueue, "submit"],
    ["readBacks", GPUBuffer, "mapAsync"],
    ["pipelines", GPUDevice, "createComputePipelineAsync"],
    ["buffers", GPUDevice, "createBuffer"],
    ["bindGroups", GPUDevice, "createBindGroup"],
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

/** @type {WeakMap<object, string>} */
const sources = new WeakMap();

/**
 * Each dispatch of some work. It has the source of a pipeline that was compiled in such a call.
 * @param {() => Promise<unknown>} work
 */
export async function dispatchesOf(work) {
  /** @type {{ shader: string, source: string, groups: number }[]} */
  const dispatches = [];
  const [device, pass] = [GPUDevice.prototype, GPUComputePassEncoder.prototype];
  const { createShaderModule, createComputePipelineAsync } = device;
  const { setPipeline, dispatchWorkgroups } = pass;
  let current = { shader: "", source: "" };
  device.createShaderModule = function (descriptor) {
    const module = createShaderModule.call(this, descriptor);
    sources.set(module, descriptor.code);
    return module;
  };
  device.createComputePipelineAsync = async function (descriptor) {
    const pipeline = await createComputePipelineAsync.call(this, descriptor);
    sources.set(pipeline, sources.get(descriptor.compute.module) ?? "");
    return pipeline;
  };
  pass.setPipeline = function (pipeline) {
    current = { shader: pipeline.label, source: sources.get(pipeline) ?? "" };
    return setPipeline.call(this, pipeline);
  };
  pass.dispatchWorkgroups = function (x, y = 1) {
    dispatches.push({ ...current, groups: x * y });
    return dispatchWorkgroups.call(this, x, y);
  };
  try {
    await work();
  } finally {
    Object.assign(device, { createShaderModule, createComputePipelineAsync });
    Object.assign(pass, { setPipeline, dispatchWorkgroups });
  }
  return dispatches;
}
