// The GPUs that the engine uses, and the turns in which it works with them; see src/webgpu/device/device.h.

import { HeddleError } from "../base/error.js";
import { currentEngine } from "../engine/engine.js";
import { openDevice, refuseSoftware } from "./adapter.js";
import { Gpu } from "./gpu.js";
import { variantsFor } from "./variants.js";

/** Lost ones stay, since tensors may still be asked of them. */
let known: Gpu[] = [];
const latest = new Map<GPU | GPUDevice, Promise<Gpu>>();

/** The GPU that the last session was given. */
export let current: Gpu | undefined;

async function open(source: GPU | GPUDevice, hardwareOnly: boolean): Promise<Gpu> {
  const { device, info, isOwn } = await openDevice(source, hardwareOnly);
  const gpu =
    known.find((other) => other.device === device) ??
    new Gpu(device, isOwn, variantsFor(source, device, info));
  if (!known.includes(gpu)) known.push(gpu);
  return gpu;
}

/** Sessions share a device for as long as it lasts, so that they can share tensors. */
export async function acquire(source: GPU | GPUDevice, hardwareOnly: boolean): Promise<Gpu> {
  const earlier = latest.get(source);
  let gpu = earlier && (await earlier.catch(() => undefined));
  if (!gpu?.isAlive || (await gpu.isLost())) {
    // Of several that waited, the first opens the next device.
    if (latest.get(source) !== earlier) return acquire(source, hardwareOnly);
    const opening = open(source, hardwareOnly);
    latest.set(source, opening);
    gpu = await opening;
  }
  if (hardwareOnly) refuseSoftware(gpu.device.adapterInfo);
  if (await gpu.isLost()) {
    const message = "the GPUDevice that init() was given is lost: give it another, or a GPU";
    throw new HeddleError("device-lost", message);
  }
  current = gpu;
  return gpu;
}

/** Work that a custom operator starts during a turn waits for that to end. */
let isInTurn = false;

/** The outcome of some work, and what the GPUs still have to do for it. */
function attempt<T>(work: () => T): { finish: () => T; waits: Promise<void>[] } {
  const gpus = known.filter((gpu) => gpu.isAlive);
  for (const gpu of gpus) gpu.beginTurn();
  let finish: () => T;
  isInTurn = true;
  try {
    const result = work();
    finish = () => result;
  } catch (error) {
    finish = () => {
      throw error;
    };
  }
  isInTurn = false;
  return { finish, waits: gpus.flatMap((gpu) => gpu.endTurn() ?? []) };
}

/** Does the work now. Resolves when the GPUs have done what it asked, and rejects if they fail. */
export async function takeTurn<T>(work: () => T): Promise<T> {
  if (isInTurn) await undefined;
  const { finish, waits } = attempt(work);
  // A failure of the GPU comes first, since the work may have failed because of it.
  if (waits.length > 0) await Promise.all(waits);
  return finish();
}

/** Whether this is the engine's `failToWait`, the only failure that a read-back can mend. */
function needsReadBack(error: unknown): boolean {
  return error instanceof HeddleError && error.message.endsWith("cannot wait for it");
}

/** Repeats work that fails for want of a tensor that it has asked a GPU for. */
export async function whenFetched<T>(work: () => T): Promise<T> {
  if (isInTurn) await undefined;
  for (;;) {
    const { finish, waits } = attempt(work);
    await Promise.all(waits);
    try {
      return finish();
    } catch (error) {
      if (waits.length === 0 || !needsReadBack(error)) throw error;
    }
  }
}

/** The size of the buffers that hold tensors or are kept for them. */
export function bytesInUse(): number {
  return currentEngine() ? known.reduce((sum, gpu) => sum + gpu.bytes, 0) : 0;
}

/** Destroys the devices that Heddle has opened. */
export function close(): void {
  for (const gpu of known) gpu.close();
  known = [];
  latest.clear();
  current = undefined;
}
