// Tensors of one value, and of random values.

import { checkInteger, refuse } from "../base/check.js";
import { currentEngine, type Engine, startHooks } from "../engine/engine.js";
import { type DType, dtypeInfo } from "./dtype.js";
import { allocateElements, encodeElements } from "./element.js";
import { FLOAT_FORMATS } from "./narrow-float.js";
import { checkShape, sizeOf, Tensor } from "./tensor.js";

function generate(shape: readonly number[], dtype: DType, next: () => number): Tensor {
  const checked = checkShape(shape);
  return new Tensor(dtype, checked, encodeElements(dtypeInfo(dtype), sizeOf(checked), next));
}

/**
 * Makes a tensor of zeros, or of empty strings. The dtype is `float32` by default.
 *
 * @example
 * ```ts
 * const state = zeros([2, 1, 128]);
 * const tokenTypes = zeros([1, 16], "int64");
 * ```
 */
export function zeros<D extends DType = "float32">(
  shape: readonly number[],
  dtype?: D,
): Tensor<NoInfer<D>>;
export function zeros(shape: readonly number[], dtype: DType = "float32"): Tensor {
  const checked = checkShape(shape);
  return new Tensor(dtype, checked, allocateElements(dtypeInfo(dtype), sizeOf(checked)));
}

/** Makes a tensor of ones. The dtype is `float32` by default. */
export function ones<D extends DType = "float32">(
  shape: readonly number[],
  dtype?: D,
): Tensor<NoInfer<D>>;
export function ones(shape: readonly number[], dtype: DType = "float32"): Tensor {
  return generate(shape, dtype, () => 1);
}

/** A "small fast counting" generator of 32 bits at a time. Each `stream` of a seed is another. */
export function randomWords(seed: number, stream = 0): () => number {
  const words = Uint32Array.of(stream, seed, Math.floor(seed / 2 ** 32), 1);
  const next = () => {
    const b = words[1]!;
    const c = words[2]!;
    const word = (words[0]! + b + words[3]!++) >>> 0;
    words[0] = b ^ (b >>> 9);
    words[1] = c + (c << 3);
    words[2] = ((c << 21) | (c >>> 11)) + word;
    return word;
  };
  // Near seeds need some rounds to drift apart.
  for (let round = 0; round < 16; round++) next();
  return next;
}

let generator: (() => number) | undefined;

/** 32 bits from the generator that {@link manualSeed} seeds. */
export function nextWord(): number {
  generator ??= randomWords(Math.floor(Math.random() * 2 ** 53));
  return generator();
}

/** Uniform in [0, 1), in steps of 2^-bits, so that a float of that precision holds it exactly. */
function uniform(bits: number): number {
  if (bits <= 32) return (nextWord() >>> (32 - bits)) / 2 ** bits;
  return uniform(32) + uniform(bits - 32) / 2 ** 32;
}

/** The bits of precision of a floating-point dtype. */
function precisionOf(dtype: DType): number {
  if (!dtypeInfo(dtype).name.includes("float")) refuse("dtype", "a floating-point one", dtype);
  return (FLOAT_FORMATS[dtype]?.mantissaBits ?? (dtype === "float32" ? 23 : 52)) + 1;
}

/** Tells an engine the last seed. One that starts later is told then. */
let seedEngine: (engine: Engine) => void = () => {};

/**
 * Seeds all of Heddle's randomness, so that a program gives the same results each time. It applies
 * to {@link rand} and {@link randn}, to dropout and the other random operators, and to the modules
 * and trainers that are made after the call.
 */
export function manualSeed(seed: number): void {
  generator = randomWords(checkInteger("the seed", seed));
  startHooks.delete(seedEngine);
  seedEngine = (engine) => engine.native.seedRandomOps(seed);
  startHooks.add(seedEngine);
  const running = currentEngine();
  if (running) seedEngine(running);
}

/**
 * Makes a tensor of random values, uniform in [0, 1). The dtype must be a floating-point one, and
 * is `float32` by default. {@link manualSeed} makes the values repeatable.
 */
export function rand<D extends DType = "float32">(
  shape: readonly number[],
  dtype?: D,
): Tensor<NoInfer<D>>;
export function rand(shape: readonly number[], dtype: DType = "float32"): Tensor {
  const bits = precisionOf(dtype);
  return generate(shape, dtype, () => uniform(bits));
}

/**
 * Makes a tensor of random values from the standard normal distribution. The dtype must be a
 * floating-point one, and is `float32` by default. {@link manualSeed} makes the values repeatable.
 */
export function randn<D extends DType = "float32">(
  shape: readonly number[],
  dtype?: D,
): Tensor<NoInfer<D>>;
export function randn(shape: readonly number[], dtype: DType = "float32"): Tensor {
  precisionOf(dtype);
  const radius = () => Math.sqrt(-2 * Math.log(1 - uniform(53)));
  return generate(shape, dtype, () => radius() * Math.cos(2 * Math.PI * uniform(32)));
}
