// Training a DynamicGraph on WebGPU, against the CPU from the same seed.

import { after, before, describe, test } from "node:test";
import { init, manualSeed, randn, shutdown, tensor } from "heddle";
import * as nn from "heddle/nn";
import { gpu, skip } from "../support/gpu.mjs";
import { assertClose } from "../support/nn.mjs";

const labels = tensor(Int32Array.of(0, 1, 2, 1));
const head = () => new nn.Sequential(new nn.Flatten(), new nn.Dropout(), new nn.Linear(36, 3));
const stem = () =>
  new nn.Sequential(
    new nn.Conv2d(1, 4, 3),
    new nn.BatchNorm(4),
    new nn.ReLU(),
    new nn.MaxPool2d(2),
  );
const branching = (condition) => () =>
  new nn.DynamicGraph()
    .addModule("left", stem())
    .addModule("right", stem())
    .addModule("head", head())
    .addCondition("bright", condition)
    .setGraph(nn.sequence(nn.conditional("bright", "left", "right"), "head"));

function setUp(make, device) {
  manualSeed(1);
  const optimizer = new nn.SGD({ lr: 0.02, momentum: 0.9, clipNorm: 5 });
  const trainer = new nn.Trainer(make().to(device), { loss: nn.crossEntropy, optimizer });
  return { trainer, batches: Array.from({ length: 5 }, () => randn([4, 1, 8, 8])) };
}

describe("a DynamicGraph on WebGPU", { skip }, () => {
  before(() => init({ gpu }));
  after(shutdown);

  const networks = {
    "a plain condition": branching(({ data }) => data.reduce((sum, x) => sum + x) > 0),
    "a compiled condition": branching({ build: (b, x) => b.greater(b.reduceSum(x), 0) }),
  };
  for (const [title, make] of Object.entries(networks)) {
    test(`${title} follows the CPU`, async () => {
      const results = [];
      for (const device of ["cpu", "webgpu"]) {
        const { trainer, batches } = setUp(make, device);
        const losses = [];
        for (const batch of batches) losses.push(await trainer.step(batch, labels));
        results.push([losses, (await trainer.module.run(batches[0])).toArray()]);
      }
      assertClose(results[1], results[0], 1e-3);
    });
  }
});
