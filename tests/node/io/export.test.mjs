// Export of operators from outside the default domain, which the node suite does not hold.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { before, describe, it } from "node:test";
import { freeze, loadOnnx, rand, Session, tensor } from "heddle";
import { assertNone, attempt, start } from "../conformance/runner.mjs";
import { checkModels } from "../conformance/suite.mjs";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { contribGraphs, ramp } from "../support/contrib.mjs";
import { checkRulesOfState, LAYERS } from "../support/decoders.mjs";
import { failure, floats, graphOf, python } from "../support/helpers.mjs";
import { stepsOf } from "../support/numbers.mjs";
import { FLOAT, model, node, typed } from "../support/protos.mjs";

before(start);

const contrib = { domain: "com.microsoft" };

for (const standard of [false, true]) {
  it(`writes com.microsoft operators ${standard ? "as standard ones" : "as they are"}`, async (t) => {
    const folder = mkdtempSync(join(tmpdir(), "heddle-exports-"));
    t.after(() => rmSync(folder, { recursive: true }));
    const problems = [];
    for (const { op, graph, x } of contribGraphs()) {
      const expected = await (await Session.create(graph)).run({ x });
      const file = await graph.toOnnx({ standard });
      writeFileSync(join(folder, `${op}.onnx`), file);
      const operators = (await loadOnnx(file)).nodes.map((node) => node.op);
      if (standard) assert.doesNotMatch(operators.join(" "), /\./);
      else assert.deepEqual(operators, [`com.microsoft.${op}`]);
      const { outcome, detail } = await attempt({
        model: file,
        feeds: { x },
        expected,
        ops: [],
        floatTables: {},
      });
      if (outcome !== "passed") problems.push(`${op}: ${outcome}: ${detail}`);
    }
    assertNone(problems);
    assert.deepEqual(checkModels(folder), {});
  });
}

it("names a node's domain, imports it, and leaves out the results that a model skips", async () => {
  const outputs = ["y", "", "", "sum"];
  const op = "SkipSimplifiedLayerNormalization";
  const graph = await loadOnnx(
    model({
      inputs: [typed("x", FLOAT, [1, 2, 4]), typed("gain", FLOAT, [4])],
      nodes: node(`com.microsoft.${op}`, ["x", "x", "gain"], outputs),
      outputs: ["y", "sum"],
    }),
  );
  const file = await (await freeze(graph)).graph.toOnnx();
  const script = `import onnx, sys
model = onnx.load_from_string(bytes.fromhex(sys.argv[1]))
[node] = model.graph.node
print([(o.domain, o.version) for o in model.opset_import], node.domain, list(node.output))`;
  assert.equal(
    python("-c", script, Buffer.from(file).toString("hex")),
    "[('', 21), ('com.microsoft', 1)] com.microsoft ['y', '', '', 'sum']\n",
  );
  await assert.rejects(graph.toOnnx({ standard: 1 }), failure("invalid-argument", /standard/));
  await assert.rejects(graph.toOnnx({ opset: 17 }), failure("invalid-argument", /opset/));
});

it("gives a standard Attention a row of its mask for each query, as ONNX Runtime needs", async () => {
  const { graph } = contribGraphs().find(({ op }) => op === "Attention");
  const exported = await loadOnnx(await graph.toOnnx({ standard: true }));
  const { inputs } = exported.nodes.find(({ op }) => op === "Attention");
  assert.deepEqual(exported.value(inputs[3]).shape.slice(-2), [3, 3]);
});

describe("a standard export is fused again", () => {
  /** Gives the steps of the export, which has to compute what the graph does as written. */
  async function stepsOfExport(graph, feeds) {
    const session = await Session.create(await graph.toOnnx({ standard: true }));
    const asWritten = await Session.create(graph, { optimize: false });
    assertSameResults(await session.run(feeds), await asWritten.run(feeds));
    return stepsOf(session, feeds);
  }

  const scalesOf = (shape, dtype) => tensor(rand(shape).toArray(), shape, dtype);

  // With a depth of 40, the last block and the last byte of zero points are only partly used.
  for (const [bits, K, hasZeroPoints, dtype] of [
    [4, 64, false, "float32"],
    [4, 40, true, "float32"],
    [2, 40, false, "float32"],
    [2, 64, true, "float32"],
    [8, 40, false, "float32"],
    [8, 64, true, "float32"],
    [4, 64, false, "float16"],
  ]) {
    it(`MatMulNBits of ${bits} bits, K = ${K}, ${dtype}, zero points: ${hasZeroPoints}`, async () => {
      const [N, blocks] = [5, Math.ceil(K / 16)];
      const weights = ramp(Uint8Array, [N, blocks, 2 * bits]);
      const zeros = hasZeroPoints ? ramp(Uint8Array, [N, Math.ceil((blocks * bits) / 8)]) : null;
      const rest = [weights, scalesOf([N, blocks], dtype), zeros, null, scalesOf([N], dtype)];
      const attributes = { K, N, bits, block_size: 16 };
      const graph = graphOf({ x: floats("n", K) }, (b, { x }) => {
        const [y] = b.op("MatMulNBits", [b.cast(x, dtype), ...rest], attributes, contrib);
        return { y: b.cast(y, "float32") };
      });
      const steps = await stepsOfExport(graph, { x: rand([3, K]) });
      assert.deepEqual(
        steps.filter((op) => /MatMul|Dequantize/.test(op)),
        ["com.microsoft.MatMulNBits"],
      );
    });
  }

  it("MatMulNBits in both branches of an If, whose weights are written once", async () => {
    const weights = ramp(Uint8Array, [256, 2, 64]);
    const rest = [weights, rand([256, 2])];
    const graph = graphOf({ x: floats(1, 256) }, (b, { x }) => {
      const operands = rest.map((each) => b.constant(each));
      const attributes = { K: 256, N: 256, block_size: 128 };
      const product = (input) => b.op("MatMulNBits", [input, ...operands], attributes, contrib);
      const isPositive = b.greater(b.reduceSum(x), 0);
      const [y] = b.cond(
        isPositive,
        () => product(x),
        () => product(b.neg(x)),
      );
      return { y };
    });
    await stepsOfExport(graph, { x: rand([1, 256]) });
    assert.ok((await graph.toOnnx({ standard: true })).length < 2 * weights.size);
  });

  const ids = tensor([[2n, -1n, 0n]]);
  const lookUp = (table, ...parameters) =>
    graphOf({ ids: { dtype: "int64", shape: [1, "n"] } }, (b, inputs) => {
      const operands = [table, inputs.ids, ...parameters];
      return { y: b.op("GatherBlockQuantized", operands, { block_size: 16 }, contrib)[0] };
    });

  it("GatherBlockQuantized of a table of int4", async () => {
    const values = Array.from({ length: 7 * 32 }, (_, i) => ((i * 5) % 16) - 8);
    const graph = lookUp(tensor(values, [7, 32], "int4"), rand([7, 2]));
    assert.deepEqual(await stepsOfExport(graph, { ids }), ["com.microsoft.GatherBlockQuantized"]);
  });

  it("GatherBlockQuantized of bytes, of which only the chosen rows are dequantised", async () => {
    const graph = lookUp(ramp(Uint8Array, [7, 16]), rand([7, 2]), ramp(Uint8Array, [7, 1]));
    await stepsOfExport(graph, { ids });
    const exported = await loadOnnx(await graph.toOnnx({ standard: true }));
    const values = await (await Session.create(exported)).inspect({ ids });
    const { outputs } = exported.nodes.find(({ op }) => op === "DequantizeLinear");
    assert.deepEqual(values.get(outputs[0]).shape, [3, 32]);
  });

  it("GroupQueryAttention, whose cache grows in place", () =>
    checkRulesOfState(LAYERS.GroupQueryAttention, { standard: true }));
});
