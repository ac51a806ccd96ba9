// The machine's limits for WebAssembly: loops of 128-bit fused multiply-adds and of 8-bit dot
// products on registers, and a loop that reads memory.

/** Enough to hide an FMA's latency, and few enough for V8's 15 vector registers on x86-64. */
const CHAINS = 12;
const ITERATIONS = 250_000;
const PAGE_BYTES = 2 ** 16;
/** What one iteration reads of each of two streams, which are faster than one. */
const STRIDE = (16 * CHAINS) / 2;

const TYPE = { i32: 0x7f, f32: 0x7d, v128: 0x7b, function: 0x60, none: 0x40 };
const SECTION = { types: 1, functions: 3, memories: 5, exports: 7, code: 10 };
const OP = {
  loop: 0x03,
  end: 0x0b,
  branchIf: 0x0d,
  get: 0x20,
  set: 0x21,
  tee: 0x22,
  constant: 0x41,
  addIntegers: 0x6a,
  subtract: 0x6b,
  load: [0xfd, 0x00],
  xor: [0xfd, 0x51],
  splat: [0xfd, 0x13],
  firstLane: [0xfd, 0x1f, 0],
  add: [0xfd, 0xe4, 0x01],
  multiplyAdd: [0xfd, 0x85, 0x02],
  dotAdd: [0xfd, 0x93, 0x02],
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

/** The positions of `run`'s parameters and locals. The last two parameters are addresses. */
const [COUNT, SEED, FIRST, SECOND, FACTOR] = [0, 1, 2, 3, 4];

/**
 * @typedef {object} Loop
 * @property {(count: number, seed: number, first?: number, second?: number) => number} run
 * @property {WebAssembly.Memory} memory
 */

/**
 * A loop that updates each chain. Each starts from its own value, so that none is merged.
 * @param {(chain: number) => Code[]} update leaves the next value of a chain's local on the stack
 * @param {Code[]} [advance] ends each iteration
 * @returns {Loop}
 */
function assemble(update, advance = []) {
  const chains = Array.from({ length: CHAINS }, (_, i) => FACTOR + 1 + i);
  const each = (/** @type {(chain: number) => Code[]} */ code) => chains.flatMap(code).flat();
  const body = sized(
    [1, 1 + CHAINS, TYPE.v128],
    [OP.get, SEED, ...OP.splat, OP.set, FACTOR],
    each((chain) => [OP.get, chain - 1, OP.get, FACTOR, OP.add, OP.set, chain]),
    [OP.loop, TYPE.none],
    each((chain) => [...update(chain), OP.set, chain]),
    ...advance,
    [OP.get, COUNT, OP.constant, 1, OP.subtract, OP.tee, COUNT, OP.branchIf, 0],
    [OP.end, OP.get, FACTOR],
    each((chain) => [OP.get, chain, OP.add]),
    [...OP.firstLane, OP.end],
  );
  const text = (/** @type {string} */ letters) => [...new TextEncoder().encode(letters)];
  const parameters = [4, TYPE.i32, TYPE.f32, TYPE.i32, TYPE.i32];
  const bytes = Uint8Array.from(
    [
      [...text("\0asm"), 1, 0, 0, 0],
      [SECTION.types, ...sized(1, TYPE.function, parameters, [1, TYPE.f32])],
      [SECTION.functions, ...sized(1, 0)],
      [SECTION.memories, ...sized(1, 0, 0)],
      [SECTION.exports, ...sized(2, sized(text("run")), 0, 0, sized(text("memory")), 2, 0)],
      [SECTION.code, ...sized(1, body)],
    ].flat(),
  );
  return /** @type {Loop} */ (new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports);
}

/** @param {Code} operation one that adds a product of two vectors to a third */
const arithmetic = (operation) =>
  assemble((chain) => [OP.get, FACTOR, OP.get, FACTOR, OP.get, chain, operation]);

function reading() {
  const load = (/** @type {number} */ i) => [
    OP.get,
    i % 2 ? SECOND : FIRST,
    OP.load,
    4,
    16 * (i >> 1),
  ];
  // The stride takes two bytes of signed LEB128.
  const advance = (/** @type {number} */ at) => [
    OP.get,
    at,
    OP.constant,
    0x80 | STRIDE,
    0,
    OP.addIntegers,
    OP.set,
    at,
  ];
  return assemble(
    (chain) => [...load(chain - FACTOR - 1), OP.get, chain, OP.xor],
    [advance(FIRST), advance(SECOND)],
  );
}

/** @type {{ floats?: Loop, dots?: Loop, reads?: Loop }} */
const loops = {};

/**
 * Billions of units of work a second. It is the work over the whole time, so that interruptions
 * count as they do in a run.
 * @param {number} ms how long to go on
 * @param {number} work that of one call
 * @param {() => unknown} call
 */
function rateOf(ms, work, call) {
  const start = performance.now();
  let [calls, elapsed] = [0, 0];
  for (; elapsed < ms; elapsed = performance.now() - start) {
    call();
    calls++;
  }
  return (calls * work) / elapsed / 1e6;
}

/**
 * The speed of float32 arithmetic on this thread, in GFLOP/s.
 * @param {number} ms
 */
export function measurePeak(ms) {
  loops.floats ??= arithmetic(OP.multiplyAdd);
  const { run } = loops.floats;
  return rateOf(ms, ITERATIONS * CHAINS * 4 * 2, () => run(ITERATIONS, 0.5));
}

/**
 * The speed of the 8-bit dot product, in billions of multiply-adds a second.
 * @param {number} ms
 */
export function measureDotPeak(ms) {
  loops.dots ??= arithmetic(OP.dotAdd);
  const { run } = loops.dots;
  return rateOf(ms, ITERATIONS * CHAINS * 16, () => run(ITERATIONS, 0.5));
}

/**
 * The speed of reading so many bytes again and again, in GB/s.
 * @param {number} ms
 * @param {number} bytes
 */
export function measureReading(ms, bytes) {
  loops.reads ??= reading();
  const { run, memory } = loops.reads;
  memory.grow(Math.max(0, Math.ceil((bytes - memory.buffer.byteLength) / PAGE_BYTES)));
  // Pages that were never written would all be one page of zeros.
  new Uint8Array(memory.buffer).fill(1);
  const count = Math.floor(bytes / (2 * STRIDE));
  return rateOf(ms, 2 * count * STRIDE, () => run(count, 0.5, 0, count * STRIDE));
}
