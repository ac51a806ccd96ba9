// Modules and trainers on WebGPU, against the same on the CPU.

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { init, manualSeed, randn, shutdown, tensor } from "heddle";
import * as nn from "heddle/nn";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { gpu, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";

const labels = tensor([0, 2, 1, 2], [4], "int64");

/** For each, its layers and a batch. */
const NETWORKS = {
  "a convolutional network": () => [
    [new nn.Conv2d(2, 4, 3), new nn.BatchNorm(4), new nn.ReLU(), new nn.MaxPool2d(2)],
    randn([4, 2, 6, 6]),
  ],
  "a transformer": () => [
    [
      new nn.Embedding(5, 8),
      new nn.MultiHeadAttention(8, 2),
      new nn.LayerNorm(8),
      new nn.Dropout(),
    ],
    tensor([0, 4, 4, 1, 2, 2, 3, 0], [4, 2], "int64"),
  ],
};

/** The losses of two steps, the weights after them and the output in eval mode. */
async function train(network, device) {
  manualSeed(3);
  const [layers, x] = network();
  const model = new nn.Sequential(...layers, new nn.Flatten(), new nn.Linear(16, 3)).to(device);
  const optimizer = new nn.SGD({ lr: 0.1, momentum: 0.9, clipNorm: 1 });
  const trainer = new nn.Trainer(model, { loss: nn.crossEntropy, optimizer });
  const losses = [await trainer.step(x, labels)];
  const calls = await countGpuCalls(async () => losses.push(await trainer.step(x, labels)));
  const wrong = tensor([0, 3, 1, 2], [4], "int64");
  await assert.rejects(trainer.step(x, wrong), { code: "invalid-argument" });

  const results = { losses: tensor(losses), output: await model.run(x) };
  for (const [name, weight] of model.parameters()) results[name] = await weight.read();
  return { results, calls };
}

describe("training on WebGPU", { skip }, () => {
  before(() => init({ gpu }));
  after(shutdown);

  for (const [title, network] of Object.entries(NETWORKS)) {
    it(`follows the CPU on ${title}, with one read-back in a step`, async (t) => {
      const { results, calls } = await train(network, "webgpu");
      assertSameResults(results, (await train(network, "cpu")).results);
      t.diagnostic(`${calls.dispatches} dispatches`);
      assert.deepEqual([calls.readBacks, calls.pipelines], [1, 0]);
    });
  }
});
