// Fits on batches from a function: accumulation, schedules, validation, resuming and NaN.

import assert from "node:assert/strict";
import { test } from "node:test";
import { manualSeed, randn, tensor } from "heddle";
import * as nn from "heddle/nn";
import { failure } from "../support/helpers.mjs";
import { assertClose, read } from "../support/nn.mjs";

function trainerOf(layers, loss = nn.crossEntropy) {
  manualSeed(1);
  const optimizer = new nn.AdamW({ lr: 0.05, clipNorm: 1 });
  return new nn.Trainer(new nn.Sequential(...layers()), { loss, optimizer });
}
const stateful = () => [new nn.Linear(3, 4), new nn.BatchNorm(4), new nn.Dropout(0.2)];
const rows = randn([10, 3]).toArray();
const classes = [0, 1, 2, -100, 1, 0, 3, 1, 2, 0];
const part = (start, end) => [
  tensor(rows.slice(start, end)),
  tensor(Int32Array.from(classes.slice(start, end))),
];
const batches = () => [part(0, 2), part(2, 5), part(5, 7), part(7, 10)];

test("accumulating and evaluating weigh batches as one large batch would", async () => {
  const loss = nn.crossEntropy.with({ weight: [1, 2, 3, 4], labelSmoothing: 0.1 });
  const [whole, parts] = [0, 1].map(() => trainerOf(() => [new nn.Linear(3, 4)], loss));
  const before = await parts.evaluate(batches);
  const losses = [await whole.step(...part()), await whole.step(...part())];
  const { epochs } = await parts.fit(batches, { epochs: 2, accumulate: 5, validation: part() });
  assertClose([before, epochs[0].loss, epochs[1].loss], [losses[0], ...losses]);
  assertClose(epochs[0].validationLoss, losses[1]);
  const weightOf = ({ module }) => read(module.parameters().get("0.weight"));
  assertClose(await weightOf(parts), await weightOf(whole));
});

test("a fit on batches resumes bit for bit from each of its steps", async () => {
  const schedule = nn.warmupCosine({ lr: 0.1, warmup: 1, steps: 4 });
  const options = { epochs: 2, accumulate: 3, schedule, validation: batches };
  const stream = async function* () {
    yield* batches();
  };
  const trainer = trainerOf(stateful);
  const [saved, rates] = [[], []];
  const onProgress = async () => {
    rates.push(trainer.optimizer.lr);
    saved.push(await trainer.save());
  };
  const { epochs } = await trainer.fit(stream, { ...options, onProgress });
  assertClose(rates, [0, 0.1, 0.075, 0.025]);
  for (const checkpoint of saved) {
    const resumed = trainerOf(stateful);
    await resumed.load(checkpoint);
    assert.deepEqual((await resumed.fit(stream, options)).epochs.at(-1), epochs[1]);
    assert.deepEqual(await resumed.module.save(), await trainer.module.save());
  }
});

test("a NaN stops a fit at its step, which changes nothing", async () => {
  const spoiled = () => [...batches().slice(0, 3), [tensor([rows[0], [NaN, 0, 0]]), part(0, 2)[1]]];
  for (const accumulate of [1, 2]) {
    const trainer = trainerOf(stateful);
    let before;
    const onProgress = async () => (before = await trainer.save());
    await assert.rejects(
      trainer.fit(spoiled, { accumulate, onProgress }),
      failure("invalid-argument", new RegExp(`^step ${4 / accumulate} .* NaN`)),
    );
    assert.deepEqual(await trainer.save(), before);
  }
});

test("batches that are spent, or no pairs, are refused", async () => {
  const spent = batches().values();
  const fit = (source) => trainerOf(stateful).fit(source, { epochs: 2 });
  await assert.rejects(
    fit(() => spent),
    failure("invalid-argument", /no batch for epoch 1/),
  );
  await assert.rejects(
    fit(() => part()),
    failure("invalid-argument", /\[x, y\]/),
  );
});
