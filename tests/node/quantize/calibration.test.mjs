// What calibration buys, and what it costs in memory.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { loadOnnx, memory, quantize, Session, tensor } from "heddle";
import { fileOf, LONG_PROMPT, PROMPT } from "../generate/models.mjs";
import { floats, graphOf, python } from "../support/helpers.mjs";
import { stepsOf } from "../support/numbers.mjs";
import { chain, convolutional, normal, operatorsOf, shrink } from "./models.mjs";

const DEPTH = 300;

/** Rows whose neighbouring elements are alike, as the pixels of an image are. */
function correlated(rows) {
  let previous = 0;
  return normal([rows, DEPTH], (noise) => {
    previous = 0.9 * previous + noise;
    return previous;
  });
}

it("int4 loses less than rounding to the nearest, and with calibration less than GPTQ", async (t) => {
  const [w, seen, x] = [normal([DEPTH, 43]), correlated(2000), correlated(300)];
  const folder = mkdtempSync(join(tmpdir(), "heddle-quantize-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const files = Object.entries({ w, seen, x }).map(([name, { data }]) => {
    writeFileSync(join(folder, name), data);
    return join(folder, name);
  });
  const script = fileURLToPath(new URL("textbook.py", import.meta.url));
  const { nearest, gptq } = JSON.parse(python(script, `${DEPTH}`, ...files));

  const plain = await shrink(chain(w), { to: "int4" }, { x });
  assert.ok(plain.error < nearest, `${plain.error}, against ${nearest}`);
  const calibrated = await shrink(chain(w), { to: "int4", calibration: [{ x: seen }] }, { x });
  assert.ok(calibrated.error < gptq, `${calibrated.error}, against ${gptq}`);
});

it("stats.errors is what running both models on the feeds shows", async () => {
  for (const to of ["float16", "int8", "int4"]) {
    const feeds = { x: correlated(40) };
    const { stats, error } = await shrink(
      chain(normal([DEPTH, 20])),
      { to, calibration: [feeds] },
      feeds,
    );
    assert.ok(Math.abs(stats.errors.y / error - 1) < 1e-3, `${stats.errors.y}, not ${error}`);
  }
});

it("a product in a branch is calibrated, and one that no feed reaches is still rounded", async () => {
  const specs = { x: floats("rows", DEPTH), flag: { dtype: "bool", shape: [] } };
  const original = graphOf(specs, (b, { x, flag }) => {
    const times = (rows, ...shape) => b.matmul(rows, b.constant(normal(shape)));
    const product = () => [times(times(x, DEPTH, 64), 64, 16)];
    return { y: b.cond(flag, product, product)[0] };
  });
  const feedsOf = (rows, taken) => ({ x: correlated(rows), flag: tensor([taken], [], "bool") });
  const options = { to: "int4", calibration: [feedsOf(1000, true)] };
  const errors = [];
  for (const taken of [true, false]) {
    errors.push((await shrink(original, options, feedsOf(200, taken))).error);
  }
  assert.ok(errors[0] < 0.7 * errors[1] && errors[1] < 0.1, `${errors}`);
});

it("int8 hands part of an outlying channel to the weights", async () => {
  const rows = () => ({ x: normal([100, 64], (x, i) => (i % 64 === 5 ? 60 * x : x)) });
  const original = chain(normal([64, 32], (w, i) => (Math.floor(i / 32) === 5 ? w / 60 : w)));
  const plain = await shrink(original, { to: "int8" }, rows());
  const calibrated = await shrink(original, { to: "int8", calibration: [rows()] }, rows());
  assert.ok(calibrated.error < 0.4 * plain.error, `${calibrated.error}, against ${plain.error}`);
});

it("int8 runs convolutions on integers, and only with calibration", async () => {
  const images = () => ({ x: normal([4, 3, 16, 16]) });
  const original = convolutional();
  const plain = await shrink(original, { to: "int8" }, images());
  const { graph, error } = await shrink(
    original,
    { to: "int8", calibration: [images(), images()] },
    images(),
  );
  assert.ok(plain.error < 0.02 && error < 0.02, `${plain.error} and ${error}`);
  assert.ok(!operatorsOf(graph).includes("BatchNormalization"));
  for (const [model, count] of [
    [plain.graph, 0],
    [graph, 3],
  ]) {
    const session = await Session.create(model);
    const steps = await stepsOf(session, images()).finally(() => session.dispose());
    assert.equal(steps.filter((op) => op === "IntegerConv").length, count, `${steps}`);
    assert.ok(!steps.includes("DequantizeLinear"), `${steps}`);
  }
});

it("a decoder's caches need not be fed, and start empty for each feed", async () => {
  const row = (values) => tensor(values, [1, values.length], "int64");
  const feedsOf = (graph, ids) => {
    const all = {
      input_ids: row(ids),
      attention_mask: row(ids.map(() => 1)),
      position_ids: row(ids.map((_, i) => i)),
    };
    return Object.fromEntries(graph.inputs.map(({ name }) => [name, all[name]]));
  };
  for (const name of ["llama", "genai-sliding"]) {
    const original = await loadOnnx(fileOf(name));
    const calibration = [feedsOf(original, LONG_PROMPT), feedsOf(original, PROMPT)];
    const { stats } = await quantize(original, { to: "int4", calibration });
    assert.deepEqual(Object.keys(stats.errors), ["logits"]);
    assert.ok(stats.errors.logits > 0 && stats.errors.logits < 0.5, `${stats.errors.logits}`);
  }
});

it("a matrix too deep for the products of its activations is rounded without them", async () => {
  const feeds = { x: normal([50, 40000]) };
  const options = { to: "int4", calibration: [feeds] };
  const { error } = await shrink(chain(normal([40000, 4])), options, feeds);
  assert.ok(error < 0.1, `${error}`);
});

it("memory does not grow with the number of feeds, which may come one by one", async () => {
  const used = [];
  async function* calibration() {
    for (let i = 0; i < 40; i++) {
      used.push(memory().usedBytes);
      yield { x: normal([2, 3, 16, 16]) };
    }
  }
  await quantize(convolutional(), { to: "int8", calibration: calibration() });
  assert.ok(used.at(-1) - used[12] < 1024, `${used}`);
});
