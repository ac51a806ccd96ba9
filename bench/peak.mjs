// The machine's limit for float32 WebAssembly: a loop of 128-bit fused multiply-adds on registers.

/** Enough to hide an FMA's latency, and few enough for V8's 15 vector registers on x86-64. */
const CHAINS = 12;
const ITERATIONS = 250_000;
const FLOPS = ITERATIONS * CHAINS * 4 * 2;

const TYPE = { i32: 0x7f, f32: 0x7d, v128: 0x7b, function: 0x60, none: 0x40 };
const SECTION = { types: 1, functions: 3, exports: 7, code: 10 };
const OP = {
  loop: 0x03,
  end: 0x0b,
  branchIf: 0x0d,
  get: 0x20,
  set: 0x21,
  tee: 0x22,
  constant: 0x41,
  subtract: 0x6b,
  splat: [0xfd, 0x13],
  firstLane: [0xfd, 0x1f, 0],
  add: [0xfd, 0xe4, 0x01],
  multiplyAdd: [0xfd, 0x85, 0x02],
};

/** @typedef {number | number[]} Code */

/**
 * Bytes after their count, which takes two bytes of LEB128.
 * @param {Code[]} parts
 */
function sized(...parts) {
  const bytes = parts.flat();
  return [0x80 | (bytes.length & 0x7f), bytes.length >> 7, ...bytes];
}

/** The module of `run(count, seed)`. Each chain starts from its own value, so that none is merged. */
function assemble() {
  const [count, seed, factor] = [0, 1, 2];
  const chains = Array.from({ length: CHAINS }, (_, i) => factor + 1 + i);
  const each = (/** @type {(chain: number) => Code[]} */ code) => chains.flatMap(code).flat();
  const body = sized(
    [1, 1 + CHAINS, TYPE.v128],
    [OP.get, seed, ...OP.splat, OP.set, factor],
    each((chain) => [OP.get, chain - 1, OP.get, factor, OP.add, OP.set, chain]),
    [OP.loop, TYPE.none],
    each((chain) => [OP.get, factor, OP.get, factor, OP.get, chain, OP.multiplyAdd, OP.set, chain]),
    [OP.get, count, OP.constant, 1, OP.subtract, OP.tee, count, OP.branchIf, 0],
    [OP.end, OP.get, factor],
    each((chain) => [OP.get, chain, OP.add]),
    [...OP.firstLane, OP.end],
  );
  const text = (/** @type {string} */ letters) => [...new TextEncoder().encode(letters)];
  return Uint8Array.from(
    [
      [...text("\0asm"), 1, 0, 0, 0],
      [SECTION.types, ...sized(1, TYPE.function, [2, TYPE.i32, TYPE.f32], [1, TYPE.f32])],
      [SECTION.functions, ...sized(1, 0)],
      [SECTION.exports, ...sized(1, sized(text("run")), 0, 0)],
      [SECTION.code, ...sized(1, body)],
    ].flat(),
  );
}

/** @type {WebAssembly.Instance | undefined} */
let instance;

/**
 * The speed of the loop on this thread, in GFLOP/s. It is the work over the whole time, so that
 * interruptions count as they do in a run.
 * @param {number} ms how long to go on
 */
export function measurePeak(ms) {
  instance ??= new WebAssembly.Instance(new WebAssembly.Module(assemble()));
  const run = /** @type {(count: number, seed: number) => number} */ (instance.exports.run);
  const start = performance.now();
  let [calls, elapsed] = [0, 0];
  for (; elapsed < ms; elapsed = performance.now() - start) {
    run(ITERATIONS, 0.5);
    calls++;
  }
  return (calls * FLOPS) / elapsed / 1e6;
}
