// One GPUDevice. The engine records and submits its commands, and this side does what is
// asynchronous in WebGPU: errors, loss, and mapping.

import { messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { host } from "../base/host.js";
import { engine } from "../engine/engine.js";
import type { Handle } from "../engine/native.js";
import { Owned } from "../engine/owned.js";
import { Copier } from "./copy.js";
import { Driver } from "./driver.js";
import { MapMode } from "./flags.js";
import { isInLibrary } from "./linker.js";
import type { Variants } from "./variants.js";

/** The error scopes, innermost first. A lack of memory is reported first, since it causes the others. */
const SCOPES = ["out-of-memory", "internal", "validation"] as const;

/** The engine counts bytes in 32 bits. */
const MOST_BYTES = 2 ** 31;

interface Loss {
  info?: GPUDeviceLostInfo;
}

/** The user's device may outlive the engine, so this callback must not refer to the engine. */
function watchForLoss(device: GPUDevice): Loss {
  const loss: Loss = {};
  void device.lost.then((info) => {
    loss.info = info;
  });
  return loss;
}

/** A device as the engine knows it. */
export class Gpu extends Owned<Handle<"Gpu">> {
  readonly device: GPUDevice;
  readonly #isOwn: boolean;
  readonly #driver: Driver;
  #copier: Copier;
  readonly #loss: Loss;

  constructor(device: GPUDevice, isOwn: boolean, variants: Variants) {
    const instance = engine();
    const { maxBufferSize, maxStorageBufferBindingSize } = device.limits;
    // A read-back has a few bytes more than the largest tensor.
    const most = Math.min(maxBufferSize - 256, maxStorageBufferBindingSize, MOST_BYTES);
    const maxBytes = most - (most % 256);
    const capabilities = {
      ...variants,
      maxBytes,
      timestamps: device.features.has("timestamp-query"),
    };
    const driver = new Driver(device, variants, () => instance.heap(Uint8Array) as Uint8Array);
    super(instance.native.gpuCreate(driver, isInLibrary, capabilities), "GPU");
    this.#driver = driver;
    this.device = device;
    this.#isOwn = isOwn;
    this.#copier = new Copier(device);
    this.#loss = watchForLoss(device);
  }

  get bytes(): number {
    return this.isAlive && !this.#loss.info ? this.native.gpuBytes(this.handle) : 0;
  }

  /** Asks the device, since the news of a loss takes a while. */
  async isLost(): Promise<boolean> {
    if (!this.#loss.info) {
      await this.device.queue.onSubmittedWorkDone().catch(() => {});
      await host.nextTask();
    }
    return this.#loss.info !== undefined;
  }

  /** Fails if the device is known to be lost. */
  expectUsable(): void {
    if (!this.#loss.info) return;
    const { reason, message } = this.#loss.info;
    throw new HeddleError("device-lost", `the GPU was lost (${reason}): ${message}`);
  }

  beginTurn(): void {
    for (const scope of SCOPES.toReversed()) this.device.pushErrorScope(scope);
  }

  /** Resolves when the turn's work is done. Gives `undefined` if this device had no work. */
  endTurn(): Promise<void> | undefined {
    let turn: Handle<"Turn"> | null;
    try {
      turn = this.native.gpuEndTurn(this.handle);
    } catch (error) {
      void this.#popErrors();
      return Promise.reject(error);
    }
    if (turn) return this.#receive(new Owned(turn, "run"));
    void this.#popErrors();
    return undefined;
  }

  /** Ends the scopes, and gives the first error. */
  async #popErrors(): Promise<HeddleError | undefined> {
    const errors = await Promise.all(
      SCOPES.map(() => this.device.popErrorScope().catch(() => null)),
    );
    const index = errors.findIndex((error) => error);
    if (index < 0) return undefined;
    const cause = errors[index]!;
    const code = SCOPES[index] === "out-of-memory" ? "out-of-memory" : "device-failed";
    return new HeddleError(code, `the GPU reports: ${cause.message}`, { cause });
  }

  async #receive(turn: Owned<Handle<"Turn">>): Promise<void> {
    try {
      await this.#read(turn, () => [this.#popErrors(), this.#driver.finishCompiling()]);
    } finally {
      turn.dispose();
    }
  }

  /** Maps the turn's read-back for the engine, unless one of the `checks` gives an error. */
  async #read(
    turn: Owned<Handle<"Turn">>,
    checks: () => Promise<HeddleError | undefined>[],
  ): Promise<void> {
    const buffer = this.#driver.buffer(this.native.gpuReadbackBuffer(turn.handle));
    const size = this.native.gpuReadbackBytes(turn.handle);
    try {
      const mapping = buffer.mapAsync(MapMode.READ, 0, size).catch((cause) => {
        const message = `could not read from the GPU: ${messageOf(cause)}`;
        return new HeddleError("device-failed", message, { cause });
      });
      const failures = await Promise.all([...checks(), mapping]);
      const failure = failures.find((error) => error);
      if (failure && this.isAlive) await this.isLost();
      const { engine, handle } = this;
      this.expectUsable();
      if (failure) {
        this.#copier = new Copier(this.device);
        engine.native.gpuRecover(handle, turn.handle);
        throw failure;
      }
      const mapped = new Uint8Array(buffer.getMappedRange(0, size));
      const copy = engine.callback((address: number, offset: number, bytes: number) => {
        (engine.heap(Uint8Array) as Uint8Array).set(
          mapped.subarray(offset, offset + bytes),
          address,
        );
      });
      if (engine.native.gpuReceive(handle, turn.handle, copy)) return;
    } finally {
      if (buffer.mapState === "mapped") buffer.unmap();
    }
    // A result says that an index was bad, so the engine now wants the report too.
    await this.#read(turn, () => []);
  }

  /** In a turn: puts the parcel's last tensor here if it can be, and gives its buffer. */
  place(parcel: Owned<Handle<"Parcel">>, isBlank = false): GPUBuffer | null {
    const id = this.native.gpuPlace(this.handle, parcel.handle, isBlank);
    return id === 0 ? null : this.#driver.buffer(id);
  }

  /**
   * Fills the parcel's last tensor, which has no elements yet, from a buffer of the user's. The
   * engine shares tensors freely, so it cannot hold one that may change.
   */
  snapshot(parcel: Owned<Handle<"Parcel">>, source: GPUBuffer, bytes: number): Promise<void> {
    this.beginTurn();
    try {
      const target = this.place(parcel, true);
      if (!target) throw new HeddleError("limit-exceeded", "it is too large for the GPU to bind");
      this.#copier.copy(source, target, bytes);
    } catch (error) {
      this.endTurn()?.catch(() => {});
      throw error;
    }
    return this.endTurn() ?? Promise.resolve();
  }

  close(): void {
    if (this.#isOwn) this.device.destroy();
  }
}
