// The ai.onnx.ml operators, against results recorded from ONNX Runtime.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { freeze, loadOnnx, Session, tensor } from "heddle";
import { skip } from "../support/gpu.mjs";
import { usePlainDevice } from "../support/gpu-checks.mjs";
import { failure, floats, sessionOf } from "../support/helpers.mjs";
import { forEachRun } from "../support/text-models.mjs";
import { assertOutputs, caseNamed, cases } from "./recorded.mjs";

async function runOnce(source, feeds, options) {
  const session = await Session.create(source, options);
  return session.run(feeds).finally(() => session.dispose());
}

for (const { name, model, feeds, expected } of cases) {
  test(name, async () => {
    await forEachRun(model, feeds, (outputs) => assertOutputs(outputs, expected));
    const original = await loadOnnx(model);
    const { graph } = await freeze(original).finally(() => original.dispose());
    const frozen = await graph.toOnnx().finally(() => graph.dispose());
    assertOutputs(await runOnce(frozen, feeds), expected);
  });
}

test("trees give a row the same bits in a batch of any size", async (t) => {
  const { model, feeds } = caseNamed("TreeEnsembleRegressor, 150 trees");
  const session = await Session.create(model);
  t.after(() => session.dispose());
  const rows = feeds.x0.toArray();
  const alone = rows.map((row) => session.runSync({ x0: tensor([row]) }).y0.data[0]);
  for (const count of [0, 8, 13, 1100]) {
    const repeated = (list) => Array.from({ length: count }, (_, i) => list[i % list.length]);
    const { y0 } = session.runSync({ x0: tensor(repeated(rows).flat(), [count, 3]) });
    assert.deepEqual([...y0.data], repeated(alone));
  }
});

const STUMP = {
  n_targets: 1,
  nodes_treeids: [0, 0, 0],
  nodes_nodeids: [0, 1, 2],
  nodes_modes: ["BRANCH_LEQ", "LEAF", "LEAF"],
  nodes_featureids: [1, 0, 0],
  nodes_values: [0.5, 0, 0],
  nodes_truenodeids: [1, 0, 0],
  nodes_falsenodeids: [2, 0, 0],
  target_treeids: [0, 0],
  target_nodeids: [1, 2],
  target_ids: [0, 0],
  target_weights: [10, 20],
};

const ENSEMBLE = {
  n_targets: 1,
  tree_roots: [0],
  nodes_modes: tensor([0], [1], "uint8"),
  nodes_featureids: [1],
  nodes_splits: tensor([0.5]),
  nodes_trueleafs: [1],
  nodes_truenodeids: [0],
  nodes_falseleafs: [1],
  nodes_falsenodeids: [1],
  leaf_targetids: [0, 0],
  leaf_weights: tensor([10, 20]),
};

const MACHINE = {
  classlabels_ints: [0, 1],
  vectors_per_class: [1, 1],
  support_vectors: [1, 0, 0, 1],
  coefficients: [1, -1],
  rho: [0],
};

function sessionOfNode(op, attributes, spec = floats("n", 2)) {
  const body = (b, { x }) => ({ y: [b.op(`ai.onnx.ml.${op}`, [x], attributes)].flat()[0] });
  return sessionOf({ x: spec }, body);
}

test("an input may be of unknown rank", async (t) => {
  const session = await sessionOfNode("SVMClassifier", MACHINE, { dtype: "float32", shape: null });
  t.after(() => session.dispose());
  assert.deepEqual(session.runSync({ x: tensor([1, 2]) }).y.toArray(), [1n]);
  assert.deepEqual(session.runSync({ x: tensor([2, 1, 1, 2], [2, 2]) }).y.toArray(), [0n, 1n]);
});

test("an ensemble may have no trees", async (t) => {
  const session = await sessionOfNode("TreeEnsemble", { ...ENSEMBLE, tree_roots: [] });
  t.after(() => session.dispose());
  assert.deepEqual(session.runSync({ x: tensor([[1, 2]]) }).y.toArray(), [[0]]);
});

/** One tree, in which each branch leads to a leaf or to the next branch. */
function ladder(depth) {
  const each = (element) => Array.from({ length: depth }, (_, i) => element(i));
  return {
    ...ENSEMBLE,
    nodes_modes: tensor(new Uint8Array(depth)),
    nodes_featureids: each(() => 1),
    nodes_splits: tensor(each((i) => i)),
    nodes_trueleafs: each(() => 1),
    nodes_truenodeids: each(() => 0),
    nodes_falseleafs: each((i) => +(i === depth - 1)),
    nodes_falsenodeids: each((i) => (i === depth - 1 ? 1 : i + 1)),
  };
}

test("a tree may be deeper than the stack", async (t) => {
  const depth = 50_000;
  const session = await sessionOfNode("TreeEnsemble", ladder(depth));
  t.after(() => session.dispose());
  const x = tensor([0, depth - 1, 0, depth], [2, 2]);
  assert.deepEqual(session.runSync({ x }).y.toArray(), [[10], [20]]);
});

test("trees may not repeat shared nodes without end", async () => {
  const count = 3000;
  const roots = new Array(count).fill(0);
  const repeated = sessionOfNode("TreeEnsemble", { ...ladder(count), tree_roots: roots });
  await assert.rejects(repeated, failure("limit-exceeded", /repeat shared nodes/));
});

test("trees that know one class give its label", async (t) => {
  const { n_targets: _, ...stump } = STUMP;
  const renamed = Object.entries(stump).map(([name, x]) => [name.replace("target", "class"), x]);
  const attributes = { ...Object.fromEntries(renamed), classlabels_int64s: [7] };
  const session = await sessionOfNode("TreeEnsembleClassifier", attributes);
  t.after(() => session.dispose());
  assert.deepEqual(session.runSync({ x: tensor([[1, 2]]) }).y.toArray(), [7n]);
});

test("ArgMax of short rows gives the first highest score, or the first NaN", async (t) => {
  const body = (b, { x }) => ({ y: b.op("ArgMax", [x], { axis: 1, keepdims: 0 })[0] });
  const session = await sessionOf({ x: floats("n", 3) }, body);
  t.after(() => session.dispose());
  const x = tensor([1, 2, 2, -0, 0, -1, 1, NaN, 3, NaN, 5, NaN, -Infinity, -2, Infinity], [5, 3]);
  assert.deepEqual(session.runSync({ x }).y.toArray(), [1n, 0n, 1n, 0n, 2n]);
});

describe("malformed attributes are refused", () => {
  const refusals = {
    TreeEnsembleRegressor: [
      STUMP,
      [{ nodes_truenodeids: [0, 0, 0] }, /tree 0 has a cycle/],
      [{ nodes_modes: ["BRANCH_LEQ", "LEAF", "BRANCH_LT"] }, /tree 0 has a cycle/],
      [{ nodes_modes: ["BRANCH_EQ", "LEAF", "LEAF"], nodes_falsenodeids: [0, 0, 0] }, /cycle/],
      [{ nodes_falsenodeids: [7, 0, 0] }, /tree 0 has no node 7/],
      [{ nodes_nodeids: [0, 1, 1] }, /two nodes with the id 1/],
      [{ nodes_modes: ["BRANCH", "LEAF", "LEAF"] }, /unknown mode "BRANCH"/],
      [{ nodes_values: [0.5] }, /nodes_values must have 3 elements, not 1/],
      [{ nodes_treeids: [0, 0] }, /nodes_treeids must have 3/],
      [{ nodes_missing_value_tracks_true: [1] }, /tracks_true must have 3/],
      [{ nodes_featureids: [-1, 0, 0] }, /nodes_featureids\[0\] is -1/],
      [{ nodes_featureids: [2, 0, 0] }, /number of features/, "shape-mismatch"],
      [{ target_ids: [0, 1] }, /target_ids\[1\] is 1, and must be from 0 to 0/],
      [{ target_treeids: [0, 3] }, /tree 3 has no node 2/],
      [{ target_weights: [1] }, /target_weights must have 2/],
      [{ base_values: [1, 2] }, /base_values must have 1/],
      [{ n_targets: 0 }, /n_targets/],
    ],
    TreeEnsemble: [
      ENSEMBLE,
      [{ nodes_trueleafs: [0] }, /tree 0 has a cycle/],
      [{ nodes_falseleafs: [0] }, /nodes_falsenodeids\[0\] is 1/],
      [{ nodes_truenodeids: [2] }, /nodes_truenodeids\[0\] is 2/],
      [{ tree_roots: [1] }, /tree_roots\[0\] is 1/],
      [{ leaf_targetids: [0, -1] }, /leaf_targetids\[1\] is -1/],
      [{ nodes_modes: tensor([7], [1], "uint8") }, /nodes_modes\[0\] is 7/],
      [{ nodes_modes: tensor([6], [1], "uint8") }, /no set for node 0/],
      [{ leaf_weights: tensor(["a", "b"]) }, /leaf_weights must be numbers/],
      [{ post_transform: 5 }, /post_transform must be from 0 to 4/],
    ],
    SVMClassifier: [
      MACHINE,
      [{ vectors_per_class: [2] }, /vectors_per_class must have 2/],
      [{ vectors_per_class: [3, -1] }, /must not be negative/],
      [{ support_vectors: [1, 0, 0] }, /do not make 2 equal rows/],
      [{ coefficients: [1] }, /numbers of coefficients/, "shape-mismatch"],
      [{ prob_a: [1] }, /prob_b must have 1/],
      [{ kernel_type: "RBF" }, /kernel_params must have 3/],
      [{ classlabels_ints: [] }, /classlabels_ints is missing or empty/],
    ],
    LinearClassifier: [
      { classlabels_ints: [0, 1], coefficients: [1, 2, 3, 4], intercepts: [0, 0] },
      [{ classlabels_ints: [0] }, /labels must have 2/],
      [{ coefficients: [1, 2] }, /inner dimensions/, "shape-mismatch"],
    ],
    LabelEncoder: [
      { keys_floats: [1, 2], values_int64s: [3, 4] },
      [{ values_int64s: [3] }, /values must have 2/],
    ],
    Scaler: [{ offset: [0], scale: [1] }, [{ scale: [1, 2, 3] }, /scales/, "shape-mismatch"]],
    ZipMap: [
      { classlabels_int64s: [1, 2] },
      [{ classlabels_int64s: [1] }, /numbers of labels/, "shape-mismatch"],
    ],
  };
  for (const [op, [valid, ...changes]] of Object.entries(refusals)) {
    test(op, async () => {
      (await sessionOfNode(op, valid)).dispose();
      for (const [change, mention, code = "invalid-argument"] of changes) {
        await assert.rejects(sessionOfNode(op, { ...valid, ...change }), failure(code, mention));
      }
    });
  }
});

test("a run fails for too few features, and for a category that may not be unknown", async (t) => {
  const trees = await sessionOfNode("TreeEnsembleRegressor", STUMP, floats("n", "features"));
  const encoder = await sessionOfNode("OneHotEncoder", { cats_int64s: [1], zeros: 0 });
  const zip = await sessionOfNode("ZipMap", { classlabels_int64s: [1, 2] }, floats("n", "k"));
  t.after(() => [trees, encoder, zip].map((session) => session.dispose()));
  const narrow = { x: tensor([[1]]) };
  await assert.rejects(trees.run(narrow), failure("shape-mismatch", /number of features/));
  await assert.rejects(zip.run(narrow), failure("shape-mismatch", /numbers of labels/));
  const unknown = { x: tensor([[1, 5]]) };
  await assert.rejects(encoder.run(unknown), failure("invalid-argument", /"5" is unknown/));
});

describe("on a GPU", { skip }, () => {
  usePlainDevice();

  for (const { name, model, feeds, expected } of cases) {
    test(name, async () => {
      assertOutputs(await runOnce(model, feeds, { device: "webgpu" }), expected);
    });
  }
});
