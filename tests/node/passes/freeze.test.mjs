// `freeze`: each switch, the statistics, and what holds for every result.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { freeze, GraphBuilder, loadOnnx, registerOp, Session, tensor, Variable } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import {
  expectFrozen,
  functionOf,
  NONE,
  only,
  operators,
  run,
  weights,
} from "../support/freezing.mjs";
import { failure, floats, graphOf } from "../support/helpers.mjs";

/** Something for each switch to do. */
function untidy(b, x) {
  const kept = b.dropout(x, { ratio: 0.5, training: false });
  const folded = b.max(kept, b.exp(tensor([-1, -2])));
  const merged = b.min(b.sin(folded), b.sin(folded));
  return b.transpose(b.transpose(merged));
}

describe("each switch alone", () => {
  const cases = [
    [NONE, "Dropout Exp Max Sin Sin Min Transpose Transpose", {}],
    [
      only("removeTrainingOps"),
      "Exp Max Sin Sin Min Transpose Transpose",
      { trainingOpsRemoved: 1 },
    ],
    [only("foldConstants"), "Dropout Max Sin Sin Min Transpose Transpose", { constantsFolded: 1 }],
    [
      only("removeDeadCode"),
      "Dropout Exp Max Sin Min Transpose Transpose",
      { deadNodesRemoved: 1 },
    ],
    [only("fuse"), "Dropout Exp Max Sin Sin Min", { opsFused: 2 }],
    [
      {},
      "Max Sin Min",
      { trainingOpsRemoved: 1, constantsFolded: 1, deadNodesRemoved: 1, opsFused: 2 },
    ],
  ];
  const ZEROS = { trainingOpsRemoved: 0, constantsFolded: 0, deadNodesRemoved: 0, opsFused: 0 };
  const places = {
    "a graph": [untidy, (inner) => inner],
    "a branch": [
      (b, x) =>
        b.cond(
          b.lesser(b.reduceSum(x), 99),
          () => [untidy(b, x)],
          () => [b.neg(x)],
        )[0],
      (inner) => `ReduceSum Less If[Neg][${inner}]`,
    ],
    "a scan in a scan": [
      (b, x) => {
        const over = (items, body) =>
          b.scan([], [items], (_, [item]) => ({ outputs: [body(item)] })).outputs[0];
        return over(x, (matrices) => over(matrices, (matrix) => untidy(b, matrix)));
      },
      (inner) => `Scan[Scan[${inner}]]`,
    ],
  };
  for (const [place, [body, wrap]] of Object.entries(places)) {
    for (const [options, expected, counts] of cases) {
      it(`in ${place}: ${Object.keys(counts).join(", ") || "nothing"}`, async () => {
        const { stats } = await expectFrozen(
          functionOf([2, 2, "n", 2], body),
          options,
          wrap(expected),
        );
        assert.deepEqual(stats, { ...stats, ...ZEROS, ...counts });
      });
    }
  }
});

describe("removeTrainingOps", () => {
  const options = only("removeTrainingOps");
  const x = tensor([
    [1, 2],
    [3, 6],
  ]);

  it("drops dropout, and keeps everything in its mask", async () => {
    const b = new GraphBuilder();
    const input = b.input("x", { dtype: "float32", shape: ["n", 2] });
    const [y, mask] = b.op("Dropout", [input, 0.9, tensor(true, [], "bool")], {}, { outputs: 2 });
    const results = await run((await freeze(b.build({ y, mask }), options)).graph, { x });
    assert.deepEqual([...results.y.data], [1, 2, 3, 6]);
    assert.deepEqual([...results.mask.data], [1, 1, 1, 1]);
  });

  it("has batch norm use its running statistics", async () => {
    const running = { mean: tensor([1, 2]), variance: tensor([4, 16]), epsilon: 0, training: true };
    const graph = functionOf([2, 2], (b, input) => b.batchNorm(input, running));
    assertSameResults(await run(graph, { x }), {
      y: tensor([
        [-1, -1],
        [1, 1],
      ]),
    });
    const frozen = await freeze(graph, options);
    assertSameResults(await run(frozen.graph, { x }), {
      y: tensor([
        [0, 0],
        [1, 1],
      ]),
    });
    assert.equal(frozen.stats.trainingOpsRemoved, 1);
  });

  it("leaves batch norm that has no running statistics to the batch's own", async () => {
    const { graph } = await freeze(
      functionOf([2, 2], (b, input) => b.batchNorm(input, { epsilon: 0 })),
    );
    assertSameResults(await run(graph, { x }), {
      y: tensor([
        [-1, -1],
        [1, 1],
      ]),
    });
  });

  /** y = v * x in a branch, and each run adds to v. */
  function learner(variable) {
    return functionOf([2], (b, input) => {
      b.assign(variable, b.add(variable, b.abs(input)));
      const isSmall = b.lesser(b.reduceSum(input), 99);
      return b.cond(
        isSmall,
        () => [b.mul(variable, input)],
        () => [input],
      )[0];
    });
  }
  const outputOf = async (graph) => [...(await run(graph, { x: tensor([1, 2]) })).y.data];

  it("drops assignments and what only they need, and fixes variables as they are now", async () => {
    const variable = new Variable(tensor([0, 0]));
    const graph = learner(variable);
    variable.write(tensor([3, 4]));
    const frozen = await freeze(graph, options);
    assert.equal(operators(frozen.graph), "ReduceSum Less If[][Mul]");
    assert.equal(frozen.stats.trainingOpsRemoved, 3);

    await outputOf(graph);
    assert.deepEqual(await outputOf(frozen.graph), [3, 8]);
    assert.deepEqual([...(await variable.read()).data], [4, 6]);
    variable.write(tensor([0, 0]));
    assert.deepEqual(await outputOf(frozen.graph), [3, 8]);
  });

  it("keeps variables and assignments when it is off", async () => {
    const { graph } = await freeze(learner(new Variable(tensor([3, 4]))), {
      removeTrainingOps: false,
    });
    assert.deepEqual(
      [await outputOf(graph), await outputOf(graph)],
      [
        [3, 8],
        [4, 12],
      ],
    );
  });

  it("keeps layer and group norm", async () => {
    const graph = functionOf([2, 4, 3], (b, input) => {
      const operands = [b.layerNorm(input, { scale: weights(3) }), weights(4), weights(4)];
      return b.op("GroupNormalization", operands, { num_groups: 2 })[0];
    });
    await expectFrozen(graph, options, "LayerNormalization GroupNormalization");
  });
});

describe("foldConstants", () => {
  const options = only("foldConstants");

  it("evaluates a chain, shape arithmetic and nested Ifs, to a fixed point", async () => {
    const graph = functionOf(["n", 4], (b, x) => {
      const [width] = b.op("Gather", [b.op("Shape", [x])[0], tensor(1n, [], "int64")]);
      const root = b.sqrt(b.cast(width, "float32"));
      const inner = () =>
        b.cond(
          b.lesser(b.exp(root), 7),
          () => [b.neg(x)],
          () => [b.mul(x, root)],
        );
      return b.cond(b.greater(root, 1), inner, () => [b.sin(x)])[0];
    });
    const frozen = await expectFrozen(graph, options, "Mul");
    const { y } = await run(frozen.graph, { x: tensor([[1, 2, 3, 4]]) });
    assert.deepEqual([...y.data], [2, 4, 6, 8]);
  });

  it("never runs a loop, which might not end", async () => {
    const graph = functionOf(
      [2],
      (b) =>
        b.whileLoop(
          [1],
          (v) => b.lesser(v, 9),
          (v) => [b.neg(v)],
        )[0],
    );
    assert.equal(operators((await freeze(graph)).graph), "Loop[Neg Less]");
  });

  it("never folds or merges random operators, even in a loop", async () => {
    const noise = (b) => b.op("RandomUniform", [], { shape: [2] })[0];
    const twice = functionOf([2], (b) => b.sub(noise(b), noise(b)));
    assert.equal(operators((await freeze(twice)).graph), "RandomUniform RandomUniform Sub");
    const looped = functionOf(
      [2],
      (b) => b.scan([], [weights(3)], () => ({ outputs: [noise(b)] })).outputs[0],
    );
    assert.equal(operators((await freeze(looped)).graph), "Scan[RandomUniform]");
    const dropped = functionOf([2], (b) => b.dropout(weights(2), { ratio: 0.5 }));
    assert.equal(operators((await freeze(dropped, options)).graph), "Dropout");
  });

  for (const [pure, expected] of [
    [true, "Add"],
    [false, "Twice Twice Add Add"],
  ]) {
    it(`folds a custom operator only if it is pure: ${pure}`, async (t) => {
      const twice = ([{ data, shape }]) => [
        tensor(
          data.map((value) => 2 * value),
          shape,
        ),
      ];
      t.after(registerOp("Twice", { pure, infer: (specs) => specs, run: twice }));
      const { graph } = await freeze(
        functionOf([1], (b, x) => {
          const doubled = () => b.op("Twice", [tensor([3])])[0];
          return b.add(b.add(doubled(), doubled()), x);
        }),
      );
      assert.equal(operators(graph), expected);
      assert.deepEqual([...(await run(graph, { x: tensor([1]) })).y.data], [13]);
    });
  }

  it("never expands quantised weights", async () => {
    const quantised = tensor(Int8Array.of(1, -2, 3, 4), [2, 2]);
    const byOperator = (b, x) => b.matmul(x, b.op("DequantizeLinear", [quantised, tensor(0.5)])[0]);
    await expectFrozen(functionOf([1, 2], byOperator), {}, "DequantizeLinear MatMul");
    const byHand = (b, x) => b.matmul(x, b.mul(b.cast(quantised, "float32"), 0.5));
    await expectFrozen(functionOf([1, 2], byHand), {}, "Cast Mul MatMul");
  });

  it("leaves what would be far larger than its operands", async () => {
    const graph = functionOf([1], (b, x) => b.max(x, b.expand(tensor([0.5]), [1024, 1024])));
    await expectFrozen(graph, options, "Expand Max");
  });
});

describe("removeDeadCode", () => {
  const wasteful = () =>
    functionOf([1, 8], (b, x) => {
      b.relu(b.matmul(x, weights(8, 32)));
      const shared = weights(8, 8);
      return b.max(b.matmul(x, shared), b.matmul(x, shared));
    });

  it("drops unused nodes and weights, and merges equal ones", async () => {
    const { stats } = await expectFrozen(wasteful(), only("removeDeadCode"), "MatMul Max");
    assert.deepEqual(stats, {
      nodesBefore: 5,
      nodesAfter: 2,
      trainingOpsRemoved: 0,
      constantsFolded: 0,
      deadNodesRemoved: 3,
      opsFused: 0,
      bytesBefore: 4 * (8 * 32 + 8 * 8 + 8 * 8),
      bytesAfter: 4 * 8 * 8,
    });
  });

  it("keeps them when it is off", async () => {
    const options = { removeDeadCode: false };
    const { stats } = await expectFrozen(wasteful(), options, "MatMul Relu MatMul MatMul Max");
    assert.equal(stats.bytesAfter, stats.bytesBefore);
  });

  it("drops the unused results of an If, with all that only they need", async () => {
    const graph = functionOf([1, 8], (b, x) => {
      const spare = b.exp(x);
      const [, used] = b.cond(
        b.greater(b.reduceSum(x), 0),
        () => [b.sin(spare), b.relu(x)],
        () => [spare, b.neg(x)],
      );
      return used;
    });
    const { graph: frozen } = await expectFrozen(graph, {}, "ReduceSum Greater If[Neg][Relu]");
    assert.equal(frozen.nodes.at(-1).outputs.length, 1);
  });

  it("merges shape arithmetic that has equal results", async () => {
    const graph = functionOf(["n", "m"], (b, x) => {
      const size = (value, start) => b.op("Shape", [value], { start, end: start + 1 })[0];
      return b.concat([size(x, 0), size(b.transpose(x), 1), size(x, 1)], 0);
    });
    await expectFrozen(graph, only("removeDeadCode"), "Shape Shape Concat");
  });

  it("tells apart weights that differ only in their last element", async () => {
    const first = weights(64, 8);
    const second = tensor(first.data.with(-1, 5), first.shape);
    const graph = functionOf([1, 64], (b, x) => b.max(b.matmul(x, first), b.matmul(x, second)));
    await expectFrozen(graph, {}, "MatMul MatMul Max");
  });
});

describe("the result", () => {
  it("leaves the input graph as it was, and freezes to itself", async () => {
    const graph = functionOf(["n", 2], (b, x) => b.mul(b.matmul(untidy(b, x), weights(2, 2)), 3));
    const saved = await graph.toOnnx();
    const once = await freeze(graph);
    assert.deepEqual(await graph.toOnnx(), saved);
    graph.dispose();

    const { graph: twice, stats } = await freeze(once.graph);
    assert.deepEqual(await twice.toOnnx(), await once.graph.toOnnx());
    const { nodesAfter, bytesAfter } = once.stats;
    assert.deepEqual(Object.values(stats), [
      nodesAfter,
      nodesAfter,
      0,
      0,
      0,
      0,
      bytesAfter,
      bytesAfter,
    ]);
  });

  it("is empty for an empty graph", async () => {
    // ModelProto { ir_version: 10, graph: {}, opset_import: { version: 21 } }
    const empty = await loadOnnx(Uint8Array.of(0x08, 10, 0x3a, 0, 0x42, 2, 0x10, 21));
    const { graph, stats } = await freeze(empty);
    assert.deepEqual([graph.inputs, graph.nodes, graph.outputs], [[], [], []]);
    assert.deepEqual(Object.values(stats), Array(8).fill(0));
  });

  it("keeps unused inputs, and an output that is an input", async () => {
    const b = new GraphBuilder();
    const [x] = ["x", "unused"].map((name) => b.input(name, { dtype: "float32", shape: ["n"] }));
    const original = b.build({ y: b.identity(x), z: b.mul(x, 1) });
    const graph = await loadOnnx(await (await freeze(original)).graph.toOnnx());
    assert.deepEqual([graph.inputs, graph.outputs], [original.inputs, original.outputs]);
  });

  it("suits the device", async () => {
    const graph = functionOf(["n"], (b, x) => b.mul(x, b.sigmoid(x)));
    await expectFrozen(graph, { device: "cpu" }, "Sigmoid Mul");
    await expectFrozen(graph, { device: "webgpu" }, "Swish");
    await assert.rejects(freeze(graph, { device: "tpu" }), { code: "invalid-argument" });
  });
});

it("a gradient through an operator in training is not frozen out of training", async () => {
  const statistics = { mean: tensor([0, 0]), variance: tensor([1, 1]) };
  const dropout = (b, x) => b.dropout(x, { ratio: 0.5 });
  const slope = (forward) => (b, x) => b.gradients(forward(b, x), [x], { seed: x })[0];
  const inBranch = (forward) => (b, x) =>
    b.cond(
      b.greater(b.reduceSum(x), 0),
      () => [forward(b, x)],
      () => [x],
    )[0];
  const graphFor = (body) => graphOf({ x: floats(2, 2) }, (b, { x }) => ({ y: body(b, x) }));
  for (const body of [
    slope(dropout),
    slope(slope(dropout)),
    slope(inBranch(dropout)),
    slope((b, x) => b.batchNorm(x, { ...statistics, training: true })),
  ]) {
    const graph = graphFor(body);
    await assert.rejects(freeze(graph), failure("unsupported", /removeTrainingOps: false/));
    const { graph: kept } = await freeze(graph, { removeTrainingOps: false });
    await assert.rejects(freeze(kept), failure("unsupported"));
    for (const standard of [false, true]) {
      const reloaded = await loadOnnx(await graph.toOnnx({ standard }));
      await assert.rejects(freeze(reloaded), failure("unsupported", /removeTrainingOps: false/));
    }
  }

  const x = tensor([1, 2, 3, 4], [2, 2]);
  const frozenResult = async (body) =>
    (await Session.create((await freeze(graphFor(body))).graph)).runSync({ x }).y;
  const idle = (b, value) => b.dropout(value, { ratio: 0.5, training: false });
  assert.deepEqual(await frozenResult(slope(idle)), x);
  const onlyAssigned = (b, value) => {
    b.assign(new Variable(x), slope(dropout)(b, value));
    return dropout(b, value);
  };
  assert.deepEqual(await frozenResult(onlyAssigned), x);
});

it("dropout's gradient is known without a mark, by its use of the mask", async () => {
  const gradient = (training) =>
    functionOf([2], (b, x) => {
      const [, mask] = b.op("Dropout", [x, 0.5, tensor(training, [], "bool")], {}, { outputs: 2 });
      return b.where(mask, b.mul(x, training ? 2 : 1), 0);
    });
  await assert.rejects(freeze(gradient(true)), failure("unsupported", /removeTrainingOps: false/));
  const x = tensor([1, 3]);
  assert.deepEqual((await run((await freeze(gradient(false))).graph, { x })).y, x);
});

describe("a weight with several readers", () => {
  const table = weights(64, 32);
  /** A language model whose head is the transpose of its embedding table. */
  function tied(b, x, shared) {
    const embedded = b.gather(shared, b.argMax(x, 1));
    return b.sin(b.mul(b.reduceSum(embedded), b.transpose(shared)));
  }

  it("is not copied by folding", async () => {
    const graph = functionOf(["n", 64], (b, x) => tied(b, x, b.constant(table)));
    const { stats } = await expectFrozen(graph, {}, "ArgMax Gather ReduceSum Transpose Mul Sin");
    assert.equal(stats.bytesAfter, stats.bytesBefore);
  });

  it("is not copied in the branches of an If", async () => {
    const graph = functionOf(["n", 64], (b, x) => {
      const shared = b.constant(table);
      const branch = () => [tied(b, x, shared)];
      return b.cond(b.greater(b.reduceSum(x), 0), branch, branch)[0];
    });
    const { stats } = await freeze(graph);
    assert.ok(stats.bytesAfter <= stats.bytesBefore);
  });

  it("gives way to readers that take a part each, or that are all the same", async () => {
    const halves = (b, x, shared) =>
      b.max(b.max(x, b.slice(shared, [0, 0], [64, 32])), b.slice(shared, [64, 0], [64, 32]));
    const twice = (b, x, shared) => b.min(b.max(x, b.transpose(shared)), b.transpose(shared));
    const of = (body, weight) => functionOf([1], (b, x) => body(b, x, b.constant(weight)));
    await expectFrozen(of(halves, weights(128, 32)), {}, "Max Max");
    await expectFrozen(of(twice, table), {}, "Max Min");
  });
});
