// The WebGPU calls that the engine makes; src/webgpu/device/driver.h says what each means. The engine knows
// objects by number.

import { messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { BufferUsage, COMPUTE_STAGE } from "./flags.js";
import { bindingTypesOf, link, type ShaderUse } from "./linker.js";
import type { Variants } from "./variants.js";

/** In the order of the engine's `Usage`. */
const USAGES = [
  BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.QUERY_RESOLVE,
  BufferUsage.UNIFORM,
  BufferUsage.MAP_READ,
];

const MOST_GROUPS_PER_DIMENSION = 65_535;

/**
 * Dawn stages writes in a ring of 4 MiB, and allocates afresh for what does not fit, which takes
 * several times as long as the copy. So a large write goes in pieces, each submitted before the next.
 */
const WRITE_BYTES = 2 ** 20;

/** Two for each dispatch of a submit, of which the engine records fewer. */
const QUERY_COUNT = 256;

interface Pipeline {
  readonly layout: GPUBindGroupLayout;
  /** Resolves when compiling has ended, to the error if it failed. */
  readonly outcome: Promise<HeddleError | undefined>;
  compiled?: GPUComputePipeline;
}

export class Driver {
  readonly #device: GPUDevice;
  readonly #variants: Variants;
  readonly #heap: () => Uint8Array;
  readonly #buffers = new Map<number, GPUBuffer>();
  readonly #pipelines = new Map<number, Pipeline>();
  readonly #bindGroups = new Map<number, GPUBindGroup>();
  #lastId = 0;
  /** The pipelines that this turn has to wait for. */
  readonly #awaited = new Set<Pipeline>();

  #encoder: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  /** The one that the pass has set. */
  #pipelineId = 0;
  #queries: GPUQuerySet | undefined;
  #queryCount = 0;

  constructor(device: GPUDevice, variants: Variants, heap: () => Uint8Array) {
    this.#device = device;
    this.#variants = variants;
    this.#heap = heap;
  }

  buffer(id: number): GPUBuffer {
    return this.#buffers.get(id)!;
  }

  /** Waits for the pipelines of the turn that is ending, and gives the first error. */
  async finishCompiling(): Promise<HeddleError | undefined> {
    const outcomes = Array.from(this.#awaited, ({ outcome }) => outcome);
    this.#awaited.clear();
    return (await Promise.all(outcomes)).find((error) => error);
  }

  createBuffer(size: number, usage: number): number {
    const descriptor = { size, usage: USAGES[usage]! | BufferUsage.COPY_DST };
    return this.#add(this.#buffers, this.#device.createBuffer(descriptor));
  }

  createPipeline(use: ShaderUse): number {
    const device = this.#device;
    const entries = bindingTypesOf(use).map((type, binding) => ({
      binding,
      visibility: COMPUTE_STAGE,
      buffer: { type, hasDynamicOffset: type === "uniform" },
    }));
    const layout = device.createBindGroupLayout({ entries });
    // What this throws becomes the outcome too, rather than unwind through the engine.
    const compile = async () =>
      device.createComputePipelineAsync({
        label: use.shader,
        layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
        compute: { module: device.createShaderModule({ code: link(use, this.#variants) }) },
      });
    const pipeline: Pipeline = {
      layout,
      outcome: compile().then(
        (compiled) => {
          pipeline.compiled = compiled;
          return undefined;
        },
        (cause) => {
          const message = `could not compile the shader ${use.shader}: ${messageOf(cause)}`;
          return new HeddleError("device-failed", message, { cause });
        },
      ),
    };
    this.#awaited.add(pipeline);
    return this.#add(this.#pipelines, pipeline);
  }

  isCompiled(id: number): boolean {
    const pipeline = this.#pipelines.get(id)!;
    if (!pipeline.compiled) this.#awaited.add(pipeline);
    return pipeline.compiled !== undefined;
  }

  createBindGroup(pipelineId: number, bufferIds: number[], uniformBytes: number): number {
    const entries = bufferIds.map((id, binding) => {
      const buffer = this.buffer(id);
      return { binding, resource: binding === 0 ? { buffer, size: uniformBytes } : { buffer } };
    });
    const { layout } = this.#pipelines.get(pipelineId)!;
    return this.#add(this.#bindGroups, this.#device.createBindGroup({ layout, entries }));
  }

  release(id: number): void {
    this.#buffers.get(id)?.destroy();
    for (const objects of [this.#buffers, this.#pipelines, this.#bindGroups]) objects.delete(id);
  }

  write(id: number, offset: number, address: number, bytes: number): void {
    const { queue } = this.#device;
    for (let done = 0; done < bytes; done += WRITE_BYTES) {
      if (done > 0) queue.submit([]);
      const piece = Math.min(WRITE_BYTES, bytes - done);
      queue.writeBuffer(this.buffer(id), offset + done, this.#heap(), address + done, piece);
    }
  }

  copy(source: number, target: number, offset: number, bytes: number): void {
    this.#commands().copyBufferToBuffer(this.buffer(source), 0, this.buffer(target), offset, bytes);
  }

  /** Takes an array of the engine's `DispatchCall`. */
  dispatch(address: number, count: number, timed: boolean): void {
    const words = new Uint32Array(this.#heap().buffer, address, 4 * count);
    for (let at = 0; at < words.length; at += 4) {
      const [pipelineId, groups] = [words[at]!, words[at + 3]!];
      // Only a whole pass can be timed.
      const pass = timed || !this.#pass ? this.#beginPass(timed) : this.#pass;
      if (pipelineId !== this.#pipelineId)
        pass.setPipeline(this.#pipelines.get(pipelineId)!.compiled!);
      this.#pipelineId = pipelineId;
      pass.setBindGroup(0, this.#bindGroups.get(words[at + 1]!)!, [words[at + 2]!]);
      const rows = Math.ceil(groups / MOST_GROUPS_PER_DIMENSION);
      pass.dispatchWorkgroups(Math.ceil(groups / rows), rows);
    }
  }

  resolveTimes(target: number): void {
    this.#commands().resolveQuerySet(this.#queries!, 0, this.#queryCount, this.buffer(target), 0);
    this.#queryCount = 0;
  }

  submit(): void {
    this.#device.queue.submit([this.#commands().finish()]);
    this.#encoder = undefined;
  }

  recover(): void {
    this.#queries = undefined;
  }

  #add<T>(objects: Map<number, T>, object: T): number {
    objects.set(++this.#lastId, object);
    return this.#lastId;
  }

  /** The encoder, outside any pass. */
  #commands(): GPUCommandEncoder {
    this.#pass?.end();
    this.#pass = undefined;
    this.#encoder ??= this.#device.createCommandEncoder();
    return this.#encoder;
  }

  #beginPass(timed: boolean): GPUComputePassEncoder {
    const descriptor: GPUComputePassDescriptor = {};
    if (timed) {
      this.#queries ??= this.#device.createQuerySet({ type: "timestamp", count: QUERY_COUNT });
      descriptor.timestampWrites = {
        querySet: this.#queries,
        beginningOfPassWriteIndex: this.#queryCount++,
        endOfPassWriteIndex: this.#queryCount++,
      };
    }
    this.#pass = this.#commands().beginComputePass(descriptor);
    this.#pipelineId = 0;
    return this.#pass;
  }
}
