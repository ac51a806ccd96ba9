// Starting and stopping the engine.

import {
  callUser,
  checkChoice,
  checkInteger,
  checkOptions,
  messageOf,
  refuse,
} from "../base/check.js";
import { host } from "../base/host.js";
import { stopDownloads } from "../io/bytes.js";
import {
  bestSimd,
  createSharedMemory,
  instantiate,
  packagedWasm,
  type Simd,
  type WasmName,
  type WasmSource,
} from "../wasm.js";
import { currentEngine, Engine, replaceEngine } from "./engine.js";
import { gpus } from "./gpu.js";
import { Pool } from "./pool.js";

/**
 * The options of {@link init}. Except for `gpu`, only those of the call that starts the engine have
 * an effect.
 */
export interface InitOptions {
  /**
   * The most threads to use, counting the calling thread. The default is one for each core, up to
   * 8.
   */
  threads?: number;
  /**
   * The default, `"auto"`, uses relaxed SIMD where the host has it. `"baseline"` avoids it, since
   * its rounding may differ between machines.
   */
  simd?: "auto" | "baseline";
  /**
   * Where to get the WebAssembly binary, if it is not beside Heddle's scripts. A function is called
   * with the name of the file that is needed.
   */
  wasm?: WasmSource | ((fileName: string) => WasmSource);
  /**
   * A WebGPU `GPU` or `GPUDevice` to use in place of `navigator.gpu`. A later call may replace it.
   */
  gpu?: object;
}

/** How the engine is running. */
export interface InitResult {
  /** The SIMD instructions in use. */
  simd: Simd;
  /**
   * The number of threads, counting the calling thread. Workers that failed to start do not count.
   */
  threads: number;
  /** Explains why a feature such as threads is off, or why an option had no effect. */
  notes: string[];
}

/**
 * How much memory the engine holds, in bytes. A `Tensor` lives in JavaScript's memory, and does not
 * count.
 */
export interface Memory {
  /** The bytes that are allocated in the WebAssembly heap now. */
  usedBytes: number;
  /** The size of the WebAssembly heap, which never shrinks. */
  heapBytes: number;
  /** The bytes of the GPU buffers that hold tensors or are kept for reuse. */
  gpuBytes: number;
}

interface Started {
  simd: Simd;
  binary: WebAssembly.Module;
  pool: Pool;
  notes: string[];
  wasm: InitOptions["wasm"];
  /** The threads that were asked for, or their default. */
  threads: number;
}

/** More seldom pay: the steps of most models are too short to share so widely. */
const DEFAULT_THREADS = 8;
/** As in src/cpu/threads/thread_pool.h. */
const MOST_THREADS = 64;

let starting: Promise<Started> | undefined;
let stopping: Promise<void> | undefined;

/** The memory that threads need, or nothing and a note on why there will be none. */
function memoryForThreads(notes: string[]): WebAssembly.Memory | undefined {
  let obstacle = host.obstacleToThreads();
  const noteLimit = (mebibytes: number) =>
    notes.push(`the heap is limited to ${mebibytes} MiB: this host refused more shared memory`);
  try {
    if (obstacle === undefined) return createSharedMemory(noteLimit);
  } catch (error) {
    obstacle = `shared memory was refused (${messageOf(error)})`;
  }
  notes.push(`running on one thread: ${obstacle}`);
  return undefined;
}

async function start(options: InitOptions): Promise<Started> {
  const { simd, wasm, threads = Math.min(host.cores(), DEFAULT_THREADS) } = options;
  await stopping;
  const notes: string[] = [];
  const best = bestSimd();
  if (best === "baseline" && simd !== "baseline") notes.push("this host has no relaxed SIMD");
  const wanted = simd === "baseline" ? simd : best;
  const spare = threads > 1 ? memoryForThreads(notes) : undefined;
  if (spare && threads > MOST_THREADS) notes.push(`threads are limited to ${MOST_THREADS}`);
  const name: WasmName = `heddle-${wanted}${spare ? "-threads" : ""}.wasm`;
  const source =
    typeof wasm === "function"
      ? callUser("the wasm option", () => wasm(name))
      : (wasm ?? packagedWasm(name));

  const pool = new Pool(spare ? Math.min(threads, MOST_THREADS) : 1);
  try {
    const { binary, module, shared } = await instantiate(source, spare);
    const started = new Engine(module);
    if (spare && shared) {
      pool.open(started, binary, shared);
    } else if (spare) {
      notes.push(`running on one thread: the wasm option did not give ${name}`);
      await pool.close();
    }
    replaceEngine(started);
    const actual = started.native.usesRelaxedSimd() ? "relaxed" : "baseline";
    if (actual !== wanted) notes.push(`the wasm option gave the ${actual} binary`);
    return { simd: actual, binary, pool, notes, wasm, threads };
  } catch (error) {
    await pool.close();
    throw error;
  }
}

/**
 * Starts the engine, with the fastest build that the host can run.
 *
 * Asynchronous calls such as `Session.create` do this themselves. Call it first to set options, or
 * to use a {@link GraphBuilder}. It is safe to call again, and it tries again after a failure.
 *
 * @example
 * ```ts
 * const { threads, notes } = await init({ threads: 4 });
 * console.log(`Running on ${threads} threads`, notes);
 * ```
 */
export async function init(options: InitOptions = {}): Promise<InitResult> {
  const {
    threads,
    simd = "auto",
    wasm,
    gpu,
  } = checkOptions("init", options, ["threads", "simd", "wasm", "gpu"]);
  if (threads !== undefined) checkInteger("threads", threads, 1);
  checkChoice("simd", simd, ["auto", "baseline"]);
  if (gpu !== undefined) {
    const { requestAdapter, createBuffer } = (gpu ?? {}) as Partial<GPU & GPUDevice>;
    gpus.source = requestAdapter || createBuffer ? gpu : refuse("gpu", "a GPU or a GPUDevice", gpu);
  }

  const isFirst = starting === undefined;
  const attempt = starting ?? start(options);
  starting = attempt;
  const started = await attempt.catch((error) => {
    if (starting === attempt) starting = undefined;
    throw error;
  });

  const notes = [...started.notes, ...started.pool.notes];
  const tooLate = (option: string) => notes.push(`${option} came too late: call shutdown() first`);
  if (threads !== undefined && threads !== started.threads) tooLate("threads");
  if (!isFirst && simd === "baseline" && started.simd !== simd) tooLate("simd");
  if (wasm !== undefined && wasm !== started.wasm) tooLate("wasm");
  return { simd: started.simd, threads: started.pool.threads, notes };
}

/**
 * The options that start another engine just like this one, if there is one.
 * @internal
 */
export async function runningOptions(): Promise<InitOptions & { wasm?: WebAssembly.Module }> {
  const started = await starting;
  return started ? { threads: started.threads, wasm: started.binary } : {};
}

/**
 * What {@link shutdown} has to end besides.
 * @internal
 */
export const stopHooks = new Set<() => Promise<void>>();

/**
 * Stops the engine, its workers and any downloads, and frees its memory. Tensors stay valid, and
 * {@link init} can start it again.
 */
export async function shutdown(): Promise<void> {
  const attempt = starting;
  starting = undefined;
  const drop = () => replaceEngine(undefined);
  drop();
  stopDownloads();
  gpus.backend?.close();
  gpus.source = undefined;
  // A start that is under way must not bring an engine back.
  const stop = ({ pool }: Started) => {
    drop();
    return pool.close();
  };
  if (attempt) stopping = attempt.then(stop, drop);
  await Promise.all([stopping, ...Array.from(stopHooks, (hook) => hook())]);
}

/** Reports how much memory the engine holds. Every figure is 0 while it is not running. */
export function memory(): Memory {
  const running = currentEngine();
  return {
    usedBytes: running?.native.usedBytes() ?? 0,
    heapBytes: running?.heap(Uint8Array).length ?? 0,
    gpuBytes: gpus.backend?.bytesInUse() ?? 0,
  };
}
