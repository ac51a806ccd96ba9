// Past each limit of src/base/limits.h comes `limit-exceeded`, or a node that is left to the run,
// and never the memory or the time that was asked for. model-limits.test.mjs has those on files.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { freeze, GraphBuilder, loadOnnx, memory, ones, Session, tensor } from "heddle";
import { ints } from "../gradients/operands.mjs";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";
import {
  FLOAT,
  model,
  namedTensor,
  node,
  graph as subgraph,
  typed,
  untyped,
} from "../support/protos.mjs";

const exceeded = (...mentions) => failure("limit-exceeded", ...mentions);
const filled = (b, ...shape) => b.op("ConstantOfShape", [ints(shape)], { value: ones([1]) })[0];
const repeat = (count, first, next) => Array.from({ length: count }).reduce(next, first);

describe("a tensor", () => {
  const runFilled = async (...shape) => {
    const session = await sessionOf({}, (b) => ({ y: filled(b, ...shape) }));
    return session.run({}).finally(() => session.dispose());
  };

  it("has at most 16 axes", async () => {
    assert.equal((await runFilled(...Array(16).fill(1))).y.shape.length, 16);
    await assert.rejects(runFilled(...Array(17).fill(1)), exceeded(/rank 17/));
    const axes = ints(Array.from({ length: 200_000 }, (_, axis) => axis));
    const unsqueezed = (b, { x }) => ({ y: b.op("Unsqueeze", [x, axes])[0] });
    assert.throws(() => graphOf({ x: floats() }, unsqueezed), exceeded(/rank 200000/));
  });

  it("takes less than 2 GiB, also where 32 or 64 bits would wrap around", async () => {
    for (const shape of [[2 ** 29], [2 ** 30, 4], [2 ** 32 + 1], [2 ** 32, 2 ** 32]]) {
      await assert.rejects(runFilled(...shape), exceeded(/ConstantOfShape/));
    }
  });

  it("that is empty would fit with ones for its zeros", async () => {
    assert.deepEqual((await runFilled(0, 2 ** 29 - 1)).y.shape, [0, 2 ** 29 - 1]);
    await assert.rejects(runFilled(0, 2 ** 32 + 1), exceeded(/\[0, 4294967297\]/));
  });
});

describe("branches and loops", () => {
  const specs = { x: floats(1), c: { dtype: "bool", shape: [] } };

  it("nest 64 deep, also when a graph is called inside one", async () => {
    const wrap = (inner) =>
      graphOf(specs, (b, { x, c }) => {
        const then = () => [b.call(inner, { x, c }).y];
        return { y: b.cond(c, then, () => [x])[0] };
      });
    const negation = graphOf(specs, (b, { x }) => ({ y: b.neg(x) }));
    const deepest = repeat(64, negation, wrap);
    assert.throws(() => wrap(deepest), exceeded(/more than 64 deep/));
    const session = await Session.create(deepest);
    const { y } = await session.run({ x: tensor([2]), c: tensor(true) });
    assert.deepEqual(y.toArray(), [-2]);
  });

  it("do not take exponential time to infer", async () => {
    // Each loop lengthens what it carries, and so infers the one inside it twice.
    const loopAround = (nodes) => {
      const inputs = ["i", "go", "v"].map(untyped);
      const lengthen = node("Concat", ["v", "y"], ["longer"], { axis: 0 });
      const graph = subgraph({ inputs, nodes: [...nodes, lengthen], outputs: ["go", "longer"] });
      return [node("Loop", ["n", "", "x"], ["y"], { body: { graph } })];
    };
    const nest = (depth) => {
      const nodes = repeat(depth, [node("Neg", ["x"], ["y"])], loopAround);
      return model({
        inputs: typed("x", FLOAT, [1]),
        initializers: namedTensor("n", ints(1)),
        nodes,
        outputs: ["y"],
      });
    };
    const session = await Session.create(nest(5));
    assert.deepEqual((await session.run({ x: tensor([2]) })).y.toArray(), [2, 2, 2, 2, 2, -2]);
    await assert.rejects(loadOnnx(nest(28)), exceeded(/nested loops/));
  });
});

describe("folding leaves to the run", () => {
  const SIDE = 512;
  const cases = {
    "a Loop of 2^60 trips": (b) =>
      b.whileLoop(
        [ints(0)],
        (i) => b.lesser(i, 2n ** 60n),
        (i) => [b.add(i, 1)],
      )[0],
    "an Einsum with a vast intermediate": (b) => {
      const [v, m] = [filled(b, SIDE), filled(b, SIDE, SIDE)];
      return b.einsum("a,b,c,ab,bc->", [v, v, v, m, m]);
    },
    "a convolution of 2^34 multiplications": (b) =>
      b.op("Conv", [filled(b, 1, 1, 2 ** 18), filled(b, 1, 1, 2 ** 17)])[0],
    "a pool whose one tile is as long": (b) =>
      b.op("MaxPool", [filled(b, 1, 1, 2 ** 18)], { kernel_shape: [2 ** 17] })[0],
    "the rest of many products": (b) => repeat(2000, filled(b, SIDE, SIDE), (m) => b.matmul(m, m)),
    "the rest of a chain that doubles": (b) => repeat(28, filled(b, 1), (v) => b.concat([v, v], 0)),
    "the rest of many large results": (b) => {
      const x = b.input("x", floats(1));
      const m = filled(b, SIDE, SIDE);
      return repeat(1000, x, (sum, _, i) => b.add(sum, b.add(m, i)));
    },
    "strings that double": (b) =>
      repeat(40, b.constant(tensor(["ab"])), (s) => b.op("StringConcat", [s, s])[0]),
    "a kernel whose time depends on values": (b) =>
      b.op("RoiAlign", [filled(b, 1, 1, 2, 2), filled(b, 1, 4), ints([0])], {
        mode: "max",
        sampling_ratio: 4096,
        output_height: SIDE,
        output_width: SIDE,
      })[0],
  };

  for (const [name, build] of Object.entries(cases)) {
    it(name, async () => {
      const graph = graphOf({}, (b) => ({ y: build(b) }));
      const { graph: frozen } = await freeze(graph, { fuse: false });
      assert.ok(frozen.nodeCount > 0);
      frozen.dispose();
      (await Session.create(graph)).dispose();
      assert.ok(memory().heapBytes < 200e6, `the heap has ${memory().heapBytes} bytes`);
    });
  }

  it("what the run then computes", async () => {
    const session = await sessionOf({}, (b) => {
      const doubled = repeat(24, filled(b, 1), (v) => b.concat([v, v], 0));
      return { y: b.reduceSum(doubled) };
    });
    assert.ok((await session.profile({})).steps.some(({ op }) => op === "Concat"));
    assert.equal((await session.run({})).y.toArray(), 2 ** 24);
    session.dispose();
  });

  it("a node that fails, since no run may reach it", async () => {
    const session = await sessionOf({ c: { dtype: "bool", shape: [] } }, (b, { c }) => {
      const failing = () => b.op("Cast", [tensor(["one"])], { to: "float32" });
      return { y: b.cond(c, failing, () => [b.constant(tensor([1]))])[0] };
    });
    assert.deepEqual((await session.run({ c: tensor(false) })).y.toArray(), [1]);
    await assert.rejects(session.run({ c: tensor(true) }), /Cast.*"one" is not a number/);
  });
});

// This comes last, since it leaves the heap large.
it("a graph has at most 2^20 nodes, with those of its expansions", () => {
  const b = new GraphBuilder();
  const terms = Array(2 ** 20 + 2).fill(b.input("x", floats()));
  assert.throws(() => b.op("Sum", terms), exceeded(/1048576 nodes/));
  assert.equal(b.nodeCount, 0);
  b.dispose();
});
