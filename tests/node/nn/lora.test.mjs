// Low-rank adapters. Expected gradients are worked out by hand; tests/models has the comparison with PEFT.

import assert from "node:assert/strict";
import { test } from "node:test";
import { freeze, loadOnnx, quantize, randn, Session, tensor } from "heddle";
import * as nn from "heddle/nn";
import { normal, relativeError } from "../quantize/models.mjs";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { assertClose } from "../support/nn.mjs";
import { parse } from "../support/text-models.mjs";

const integers = (count, limit) =>
  Array.from({ length: count }, (_, i) => (i * i * 7 + i * 13 + (i >> 3)) % limit);
const opsOf = (graph) => graph.nodes.map(({ op }) => op);

async function run(graph, feeds) {
  const session = await Session.create(graph);
  return session.run(feeds).finally(() => session.dispose());
}

test("the gradient of a product by narrow weights is the product by their transpose", async () => {
  for (const [bits, block, K, N, rows] of [
    [4, 32, 160, 300, 5],
    [8, 16, 70, 13, 250],
    [4, 128, 40, 129, 1],
  ]) {
    const blocks = Math.ceil(K / block);
    const bytes = Uint8Array.from(integers((N * blocks * block * bits) / 8, 256));
    const scales = randn([N, blocks]);
    const weight = (n, k) => {
      const bit = (n * blocks * block + k) * bits;
      const level = ((bytes[bit >> 3] >> (bit & 7)) & (2 ** bits - 1)) - 2 ** (bits - 1);
      return level * scales.data[n * blocks + Math.floor(k / block)];
    };
    const seed = randn([rows, N]);
    const graph = graphOf({ x: floats("rows", K), seed: floats("rows", N) }, (b, { x, seed }) => {
      const operands = [x, tensor(bytes, [N, blocks, (block * bits) / 8]), scales];
      const [y] = b.op("com.microsoft.MatMulNBits", operands, { K, N, bits, block_size: block });
      return { dx: b.gradients(y, [x], { seed })[0] };
    });
    const expected = seed
      .toArray()
      .map((row) =>
        Array.from({ length: K }, (_, k) => row.reduce((sum, g, n) => sum + g * weight(n, k), 0)),
      );
    for (const form of [graph, await graph.toOnnx()]) {
      assertClose((await run(form, { x: randn([rows, K]), seed })).dx.toArray(), expected, 1e-3);
    }
  }
});

/** Each spells `y = h · W`, for the same W of [4, 3], after a first layer that gives `h`. */
const LEVELS = integers(12, 9).map((level) => level - 4);
const FLIPPED = LEVELS.map((_, i) => LEVELS[(i % 4) * 3 + (i >> 2)]);
const quarters = (levels) => levels.map((level) => level / 4);
const QUANTISED = `int8[4,3] w = {${LEVELS}}, float[3] s = {0.25, 0.25, 0.25}`;
const SPELLINGS = {
  MatMul: [`float[4,3] w = {${quarters(LEVELS)}}`, "y = MatMul(h, w)"],
  Gemm: [`float[3,4] w = {${quarters(FLIPPED)}}`, "y = Gemm<transB=1>(h, w)"],
  DequantizeLinear: [QUANTISED, "d = DequantizeLinear(w, s) y = MatMul(h, d)"],
  MatMulInteger: [
    QUANTISED,
    `q, qs, qz = DynamicQuantizeLinear(h) i = MatMulInteger(q, w, qz)
     f = Cast<to=1>(i) both = Mul(qs, s) y = Mul(f, both)`,
  ],
  DynamicQuantizeMatMul: [QUANTISED, "y = com.microsoft.DynamicQuantizeMatMul(h, w, s)"],
};

function network([weights, nodes]) {
  return loadOnnx(
    parse(`g (float[n,2] x) => (float[n,3] y) <float[2,4] v = {1,0,2,-1,0,1,1,2}, ${weights}>
      { p = MatMul(x, v) h = Relu(p) ${nodes} }`),
  );
}

const x = tensor([
  [1, 2],
  [-1, 0.5],
]);

for (const [name, spelling] of Object.entries(SPELLINGS)) {
  test(`adapters train through ${name}, and freezing keeps their effect`, async () => {
    const lora = { rank: 1, alpha: 2, targets: () => true };
    const model = new nn.OnnxModule(await network(spelling), { lora });
    const parameters = model.parameters();
    assert.deepEqual([...parameters.keys()], ["v.lora_A", "v.lora_B", "w.lora_A", "w.lora_B"]);
    parameters.get("v.lora_A").write(tensor([[1, 0]]));
    const loss = (b, y) => b.reduceSum(y);
    await new nn.Trainer(model, { loss, optimizer: new nn.SGD({ lr: 1 }) }).step(x, x);
    // p is [[1, 2, 4, 3], [-1, 0.5, -1.5, 2]], so x · A sums to [1, 0, 1, 0] where Relu passes.
    const rowSum = (k) => quarters(LEVELS.slice(3 * k, 3 * k + 3)).reduce((a, b) => a + b);
    const up = await parameters.get("v.lora_B").read();
    assertClose(up.toArray(), [-2 * rowSum(0), 0, -2 * rowSum(2), 0]);

    const { graph } = await freeze(model.toGraph());
    assertClose((await run(graph, { x })).y.toArray(), (await model.run(x)).toArray(), 1e-4);
    const products = opsOf(graph).filter((op) => op === "MatMul" || op === "Gemm");
    assert.equal(products.length, spelling[0] === QUANTISED ? 4 : 2);
  });
}

test("adapters train through what quantize writes as they do through the original", async () => {
  const matrices = [32, 32, 20].map((outputs) => normal([32, outputs], (w) => w / 6));
  const original = graphOf({ x: floats("rows", 32) }, (b, { x }) => {
    const first = b.tanh(b.matmul(x, matrices[0]));
    // Int8 rounds the rows that a Reshape gives in another way.
    const joined = b.reshape(b.reshape(first, [-1, 4, 8]), [-1, 32]);
    return { y: b.matmul(b.matmul(joined, matrices[1]), matrices[2]) };
  });
  const [x, y] = [normal([50, 32], (value) => value + 1), normal([50, 20])];

  /** The gradient of each adapter's B, which one step of SGD from zero shows. */
  async function gradientsThrough(graph) {
    const model = new nn.OnnxModule(graph, { lora: { rank: 1 } });
    const [down0, up0, down1, up1, ...more] = model.parameters().values();
    assert.deepEqual(more, []);
    for (const down of [down0, down1]) down.write(tensor([new Array(32).fill(1)]));
    const optimizer = new nn.SGD({ lr: 1 });
    await new nn.Trainer(model, { loss: nn.mseLoss, optimizer }).step(x, y);
    return [...(await up0.read()).data, ...(await up1.read()).data];
  }
  const expected = await gradientsThrough(original);
  for (const [options, mostError] of [
    [{ to: "float16" }, 0.002],
    [{ to: "int8" }, 0.03],
    // An adapter then reads smoothed activations, which are about 0.9 of these.
    [{ to: "int8", calibration: [{ x }] }, 0.15],
    [{ to: "int4" }, 0.3],
  ]) {
    const { graph } = await quantize(original, options);
    for (const form of [graph, await loadOnnx(await graph.toOnnx())]) {
      const error = relativeError(await gradientsThrough(form), expected);
      assert.ok(error < mostError, `${options.to}: ${error}`);
    }
  }
});

test("the default targets leave out the head, and picking nothing is an error", async () => {
  const graph = await network(SPELLINGS.MatMul);
  const model = new nn.OnnxModule(graph, { lora: { rank: 2 } });
  const shapes = [...model.parameters()].map(([name, { shape }]) => `${name} ${shape}`);
  assert.deepEqual(shapes, ["v.lora_A 2,2", "v.lora_B 4,2"]);
  assert.throws(
    () => new nn.OnnxModule(graph, { lora: { rank: 2, targets: () => false } }),
    failure("invalid-argument", /targets picked none of the graph's 2 matrices/),
  );
});
