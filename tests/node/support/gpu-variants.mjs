// Runs tests again with each entry of the table of variants forced, if HEDDLE_VARIANTS is set. A
// variant repeats only the tests that have a dispatch which it changes.

import { openGpu, skip, gpu as usualGpu } from "./gpu.mjs";
import { dispatchesOf } from "./gpu-calls.mjs";

/** Under this key, a `GPU` or a device holds a function that changes the variants chosen for it. */
export const VARIANTS = Symbol.for("heddle.variants");

const isAsked = !skip && Boolean(process.env.HEDDLE_VARIANTS);

export const titleOf = ({ rowThreads, columnThreads, rowQuads, columnQuads, depth }) =>
  `${4 * rowThreads * rowQuads} × ${4 * columnThreads * columnQuads} × ${depth}`;

const mentions = (pattern) => (dispatch) => pattern.test(dispatch.source);

/** A title, the changes to the table, and whether they matter to a dispatch. */
function variantsOf({ productTiles, matrixTiles, cores }, dispatchWork) {
  const [tiled, onMatrices] = [mentions(/fn multiplyTile/), mentions(/fn multiplyMatrices/)];
  const otherCores = cores > 16 ? 2 : 132;
  return [
    ...productTiles.map((tile) => [`tiles of ${titleOf(tile)}`, { productTiles: [tile] }, tiled]),
    ...matrixTiles.map((tile) => [
      `matrices in ${titleOf(tile)}`,
      { matrixTiles: [tile] },
      onMatrices,
    ]),
    ["depths in three parts", { productParts: [3] }, mentions(/fn tileWorkOf/)],
    ["no subgroup matrices", { matrixTiles: [] }, onMatrices],
    [
      "no subgroups",
      { subgroupSize: 1, matrixTiles: [] },
      mentions(/subgroupShuffle|subgroup_matrix/),
    ],
    ["no shader-f16", { halves: false, matrixTiles: [] }, mentions(/enable f16/)],
    ["no packed dot products", { packedDot: false }, mentions(/dot4I8Packed/)],
    [`${otherCores} cores`, { cores: otherCores }, mentions(/fn tileWorkOf|AttentionParameters/)],
    ["dispatches in pieces", { dispatchWork }, ({ groups }) => groups > 1],
  ];
}

/** Remembers what each of some tests dispatches, so that they can be repeated. */
export class VariantRuns {
  #heddle;
  #gpu;
  #table;
  #changes = {};
  #tests = [];

  /** Starts the engine with the GPU's own choice of variants. */
  static async start(heddle) {
    const runs = new VariantRuns();
    runs.#heddle = heddle;
    // This toggle offers subgroup matrices, where the adapter has them.
    runs.#gpu = isAsked ? await openGpu("allow_unsafe_apis") : usualGpu;
    if (isAsked) {
      runs.#gpu[VARIANTS] = (table) => {
        runs.#table = table;
        return { ...table, ...runs.#changes };
      };
    }
    await heddle.init({ gpu: runs.#gpu });
    return runs;
  }

  /** Runs a test, which fails by throwing. */
  async run(name, test) {
    if (!isAsked) return test();
    let result;
    const dispatches = await dispatchesOf(async () => {
      result = await test();
    });
    this.#tests.push({ name, test, dispatches });
    return result;
  }

  /** Adds a subtest to `t` for each variant. `dispatchWork` is so little that these tests exceed it. */
  async repeat(t, dispatchWork) {
    for (const [title, changes, matters] of this.#table
      ? variantsOf(this.#table, dispatchWork)
      : []) {
      const tests = this.#tests.filter(({ dispatches }) => dispatches.some(matters));
      await t.test(
        `with ${title}: ${tests.length} again`,
        { skip: tests.length === 0 },
        async () => {
          this.#changes = changes;
          await this.#heddle.shutdown();
          await this.#heddle.init({ gpu: this.#gpu });
          const problems = [];
          for (const { name, test } of tests)
            await test().catch(({ message }) => problems.push(`${name}: ${message}`));
          if (problems.length > 0) throw new Error(problems.join("\n"));
        },
      );
    }
  }
}
