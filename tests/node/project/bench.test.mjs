// The parts of the benchmark that its figures rest on.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as heddle from "heddle";
import { countMultiplyAdds } from "../../../bench/arithmetic.mjs";
import { geometricMean, median, medianRatio } from "../../../bench/statistics.mjs";
import { listCandidates } from "../../../bench/sweep/candidates.mjs";
import { fitTile } from "../../../bench/sweep/fit.mjs";
import { MODEL_SHAPES } from "../../../bench/sweep/shapes.mjs";
import { decoding, firstRun, Player } from "../../../bench/workload.mjs";
import { floats, graphOf } from "../support/helpers.mjs";

const { tensor, zeros } = heddle;

/** A prompt of two tokens and three steps, whose logits are their numbers. */
const decoder = decoding({
  prompt: [7, 8],
  tokens: [4, 5, 6],
  logits: [1, 2, 3].map((number) => tensor([number])),
  state: {},
  emptyCache: {},
});

test("a decoder is fed the prompt, and then only the newest token", () => {
  const fed = (name) => decoder.steps.map(({ feeds }) => Array.from(feeds[name].data, Number));
  assert.deepEqual(fed("input_ids"), [[7, 8], [4], [5]]);
  assert.deepEqual(fed("position_ids"), [[0, 1], [2], [3]]);
  assert.deepEqual(fed("attention_mask").at(-1), [1, 1, 1, 1]);
});

test("each pass starts from a fresh state, and its prompt is not timed", async () => {
  const calls = [];
  const player = new Player(decoder, {
    restart: () => calls.push("restart"),
    run: async (step) => calls.push(step),
  });
  for (let turn = 0; turn < 3; turn++) assert.equal((await player.time(0)).length, 1);
  assert.deepEqual(calls, ["restart", 0, 1, 2, "restart", 0, 1]);
});

test("an engine that goes wrong once its state is carried is caught", async () => {
  const run = async (step) => ({ logits: tensor([Math.min(step + 1, 2)]) });
  await assert.rejects(new Player(decoder, { run }).warmUp(0), /output logits .* is off by/);
});

test("multiply-adds are counted for the shapes that are fed", async () => {
  const graph = graphOf({ x: floats("batch", 4, 8, 8) }, (b, { x }) => {
    const convolved = b.conv2d(x, zeros([6, 2, 3, 3]), { groups: 2 });
    const grown = b.convTranspose2d(convolved, zeros([6, 5, 2, 2]), { strides: [2, 2] });
    return { y: b.matmul(grown, zeros([12, 7])) };
  });
  const bytes = await graph.toOnnx();
  const workload = firstRun({ runs: [{ feeds: { x: zeros([3, 4, 8, 8]) } }] });
  const perImage = 6 * 6 * 6 * (2 * 3 * 3) + 6 * 6 * 6 * (5 * 2 * 2) + 5 * 12 * 7 * 12;
  assert.equal(await countMultiplyAdds(heddle, workload, { locate: () => bytes }), 3 * perImage);
});

test("ratios are taken within rounds, and what was not measured is NaN", () => {
  assert.equal(median([10, 1, 2, 4]), 3);
  assert.equal(medianRatio([2, 20, 30], [1, 10, 3]), 2);
  assert.ok(Math.abs(geometricMean([2, 8]) - 4) < 1e-12);
  assert.ok([medianRatio([], [1]), medianRatio([1], []), geometricMean([])].every(Number.isNaN));
});

/** Of 64 rows and 64 columns. It takes 8,704 bytes of workgroup memory. */
const tile = { rowThreads: 8, columnThreads: 16, rowQuads: 2, columnQuads: 1, depth: 16 };

test("a tile's latency and cost are recovered from the times that they predict", () => {
  const [latency, cost, cores] = [40, 30, 4];
  const sample = (rows, depth, parts, nanoseconds) => {
    return { product: { rows, depth, columns: 64 }, parts, nanoseconds };
  };
  const alone = sample(64, 32, 1, (32 + 8) * latency);
  const samples = [
    alone,
    // Nine workgroups, so three on one core.
    sample(513, 160, 1, (160 + 8) * (latency + 2 * cost)),
    // Five steps of the depth make three parts, not four.
    sample(128, 80, 4, (32 + 8) * (latency + cost) + 4000 + (0.25 * 3 * 128 * 64) / cores),
  ];
  const fit = fitTile(tile, samples, cores);
  assert.ok(Math.hypot(fit.latency - latency, fit.cost - cost, fit.error) < 1e-9);
  assert.ok(Object.values(fitTile(tile, [alone], cores)).every(Number.isNaN));
});

test("the sweep leaves out what a device cannot run", () => {
  const attentionTile = {
    rowThreads: 16,
    columnThreads: 8,
    rowQuads: 1,
    columnQuads: 1,
    depth: 32,
  };
  const titles = (subgroupSize, bytes) => {
    const table = { productTiles: [tile], attentionTile, subgroupSize };
    return listCandidates(table, MODEL_SHAPES, bytes).map(({ title }) => title);
  };
  const cases = [
    ["[8, 16], [2, 1], 16 in 1 part", 8704],
    ["[16, 8], [1, 1], 32", 15_360],
  ];
  for (const [title, bytes] of cases) {
    assert.ok(titles(1, bytes).includes(title));
    assert.ok(!titles(1, bytes - 1).includes(title));
  }
  assert.ok(titles(32, 16_384).includes("no subgroups"));
  assert.ok(!titles(1, 16_384).includes("no subgroups"));
});
