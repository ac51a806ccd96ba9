// One layer of attention with a key/value cache, in each way that models spell it.

import assert from "node:assert/strict";
import { loadOnnx, Session, tensor } from "heddle";
import { failure, floats, graphOf } from "./helpers.mjs";
import { assertClose, signed, stepsOf } from "./numbers.mjs";

export const STATE = { pastKey: "key", pastValue: "value" };
const ALL = { outputs: ["y", "key", "value"] };
const transposed = (b, x) => b.transpose(x, { permutation: [0, 2, 1, 3] });
const heads = (b, x) => transposed(b, b.reshape(x, ["batch", "count", 2, 4]));
const contrib = { domain: "com.microsoft", outputs: 3 };

/** Each gives the result, and the keys and values with the new ones. */
export const LAYERS = {
  Concat(b, [q, k, v], { pastKey, pastValue }) {
    const key = b.concat([pastKey, heads(b, k)], 2);
    const value = b.concat([pastValue, heads(b, v)], 2);
    const scores = b.matmul(heads(b, q), b.transpose(key, { permutation: [0, 1, 3, 2] }));
    return [
      b.reshape(transposed(b, b.matmul(b.softmax(scores), value)), ["batch", "count", 8]),
      key,
      value,
    ];
  },
  Attention: (b, parts, { pastKey, pastValue }) =>
    b.op(
      "Attention",
      [...parts, null, pastKey, pastValue],
      { is_causal: 1, q_num_heads: 2, kv_num_heads: 2 },
      { outputs: 3 },
    ),
  MultiHeadAttention: (b, parts, { pastKey, pastValue }) =>
    b.op(
      "MultiHeadAttention",
      [...parts, null, null, null, pastKey, pastValue],
      { num_heads: 2, unidirectional: 1 },
      contrib,
    ),
  GroupQueryAttention: (b, parts, { pastKey, pastValue, last, total }) =>
    b.op(
      "GroupQueryAttention",
      [...parts, pastKey, pastValue, last, total],
      { num_heads: 2, kv_num_heads: 2, local_window_size: 6 },
      contrib,
    ),
};

/** The run fails after the cache has grown unless `pick` is 0. */
export function decoder(layer) {
  const cache = floats("batch", 2, "past", 4);
  const specs = {
    x: floats("batch", "count", 24),
    pastKey: cache,
    pastValue: cache,
    last: { dtype: "int32", shape: ["batch"] },
    total: { dtype: "int32", shape: [] },
    mask: floats("total"),
    pick: { dtype: "int64", shape: [] },
  };
  return graphOf(specs, (b, inputs) => {
    const [y, key, value] = layer(b, b.split(inputs.x, 3, { axis: 2 }), inputs);
    return { y: b.gather(b.reshape(y, [1, "batch", "count", 8]), inputs.pick), key, value };
  });
}

/** Decodes with the graph as written, and carries the cache itself. */
export class Reference {
  constructor(session, cache = { pastKey: signed(2, 2, 0, 4), pastValue: signed(2, 2, 0, 4) }) {
    this.session = session;
    this.cache = cache;
  }

  /** The second sequence may be shorter than the cache by `padding`. */
  feeds(count, padding = 0) {
    const total = this.cache.pastKey.shape[2] + count;
    return {
      x: signed(2, count, 24),
      last: tensor([total - 1, total - 1 - padding], [2], "int32"),
      total: tensor(total, [], "int32"),
      mask: signed(total),
      pick: tensor(0, [], "int64"),
    };
  }

  async check(session, count, { options, more, padding } = {}) {
    const feeds = this.feeds(count, padding);
    const expected = await this.session.run({ ...feeds, ...this.cache });
    this.cache = { pastKey: expected.key, pastValue: expected.value };
    for (const [name, actual] of Object.entries(
      await session.run({ ...feeds, ...more }, options),
    )) {
      assert.deepEqual(actual.shape, expected[name].shape, name);
      assertClose(actual.data, expected[name].data, 1e-5, name);
    }
  }
}

/**
 * Decodes, fails, forks, feeds and resets, with a session of the graph or of its file. With
 * `standard`, the graph has first been exported in standard operators and loaded again.
 */
export async function checkRulesOfState(
  layer,
  { packed = false, standard = false, device = "cpu" },
) {
  const graph = decoder(layer);
  const tested = standard ? await loadOnnx(await graph.toOnnx({ standard })) : graph;
  const session = await Session.create(packed ? await tested.toOnnx() : tested, {
    state: STATE,
    device,
  });
  const reference = new Reference(await Session.create(graph, { optimize: false }));
  for (const count of [5, 1, 1, 0, 1, 118, 1, 3, 1]) await reference.check(session, count);
  await reference.check(session, 1, { options: ALL });
  if (!packed) {
    const steps = await stepsOf(session, reference.feeds(1));
    const appends = steps.filter((op) => op.startsWith("heddle.AppendToCache"));
    const [one, both] = ["heddle.AppendToCache", "heddle.AppendToCaches"];
    assert.ok(
      [`${one},${one}`, ...(device === "cpu" ? [] : [both])].includes(`${appends}`),
      `${steps}`,
    );
    assert.deepEqual(
      steps.filter((op) => /Concat|Transpose|Split/.test(op)),
      [],
    );
    assert.deepEqual(
      (await session.inspect(reference.feeds(1))).get("pastKey"),
      reference.cache.pastKey,
    );
  }

  await reference.check(session, 1);
  await assert.rejects(
    session.run({ ...reference.feeds(1), pick: tensor(7, [], "int64") }),
    failure("invalid-argument"),
  );
  await reference.check(session, 1);
  await reference.check(session, 1, { padding: 3 });

  const earlier = reference.cache;
  const fork = await session.fork();
  const forkReference = new Reference(reference.session, earlier);
  for (const options of [undefined, undefined, ALL]) {
    await forkReference.check(fork, 1, { options });
    await reference.check(session, 1, { options });
  }

  reference.cache = earlier;
  await reference.check(session, 1, { more: earlier });
  await reference.check(session, 2, { options: ALL });
  reference.cache = earlier;
  await session.reset(earlier);
  await reference.check(session, 1, { options: ALL });

  const wrong = { ...reference.feeds(1), pastKey: signed(2, 3, 1, 4) };
  await assert.rejects(
    session.run(wrong),
    failure("shape-mismatch", /"pastKey"/, /\[2, 3, 1, 4\]/),
  );
  await reference.check(session, 1, { options: ALL });
}

/** Rotary embedding of heads of rank 4, as transformers spells it out, with an angle for each pair. */
export function rotatedByHalves(b, x, angles) {
  const twice = b.concat([angles, angles], -1);
  const [first, second] = b.op("Split", [x], { axis: -1, num_outputs: 2 }, { outputs: 2 });
  const turned = b.concat([b.op("Neg", [second])[0], first], -1);
  return b.add(b.mul(x, b.op("Cos", [twice])[0]), b.mul(turned, b.op("Sin", [twice])[0]));
}
