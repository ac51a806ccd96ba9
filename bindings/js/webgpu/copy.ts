// Copies from a buffer of the user's, which need only be good for copying or for binding.

import { BufferUsage } from "./flags.js";

const THREADS = 256;
const MOST_WORKGROUPS = 4096;

const code = `
@group(0) @binding(0) var<storage> given: array<u32>;
@group(0) @binding(1) var<storage, read_write> copy: array<u32>;
@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  for (var i = id.x; i < arrayLength(&copy); i += groups.x * ${THREADS}) { copy[i] = given[i]; }
}`;

/** Makes such copies on one device. After a failure there, its pipeline may be invalid. */
export class Copier {
  readonly #device: GPUDevice;
  #pipeline: GPUComputePipeline | undefined;

  constructor(device: GPUDevice) {
    this.#device = device;
  }

  /** Submits a copy of the first bytes, rounded up to whole words. */
  copy(source: GPUBuffer, target: GPUBuffer, bytes: number): void {
    const words = Math.ceil(bytes / 4);
    const encoder = this.#device.createCommandEncoder();
    if (source.usage & BufferUsage.COPY_SRC)
      encoder.copyBufferToBuffer(source, 0, target, 0, words * 4);
    else if (words > 0) this.#dispatch(encoder, [source, target], words);
    this.#device.queue.submit([encoder.finish()]);
  }

  #dispatch(encoder: GPUCommandEncoder, buffers: GPUBuffer[], words: number): void {
    const device = this.#device;
    this.#pipeline ??= device.createComputePipeline({
      layout: "auto",
      compute: { module: device.createShaderModule({ code }), entryPoint: "main" },
    });
    const layout = this.#pipeline.getBindGroupLayout(0);
    const size = words * 4;
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer, size } }));
    const pass = encoder.beginComputePass();
    pass.setPipeline(this.#pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout, entries }));
    pass.dispatchWorkgroups(Math.min(Math.ceil(words / THREADS), MOST_WORKGROUPS));
    pass.end();
  }
}
