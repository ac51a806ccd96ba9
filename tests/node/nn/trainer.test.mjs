// Steps, fits and checkpoints. Expected values are worked out by hand from PyTorch's rules.

import assert from "node:assert/strict";
import { test } from "node:test";
import { manualSeed, memory, ones, randn, Session, tensor, Variable, zeros } from "heddle";
import * as nn from "heddle/nn";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { assertClose, dotLoss, moduleOf, read, Scale } from "../support/nn.mjs";

const sgd = (module, loss = dotLoss, options = {}) =>
  new nn.Trainer(module, { loss, optimizer: new nn.SGD({ lr: 1, ...options }) });

/** A classifier with every kind of state, and data for it. */
function classifier(seed = 1) {
  manualSeed(seed);
  const layers = [new nn.Linear(3, 8), new nn.BatchNorm(8), new nn.Dropout(), new nn.Linear(8, 2)];
  const net = new nn.Sequential(...layers);
  const optimizer = new nn.AdamW({ lr: 0.01, clipNorm: 1 });
  return new nn.Trainer(net, { loss: nn.crossEntropy, optimizer });
}
const examples = randn([10, 3]);
const labels = tensor(Int32Array.of(0, 1, 1, 0, 1, 0, 0, 1, 1, 0));

test("each optimiser follows its rule", async () => {
  // The weight starts at 1, and its gradients are 2 and then -4.
  const betas = [0.5, 0.5];
  const cases = [
    [new nn.SGD({ lr: 0.1 }), [0.8, 1.2]],
    [new nn.SGD({ lr: 0.1, momentum: 0.5 }), [0.8, 1.1]],
    [new nn.SGD({ lr: 0.1, weightDecay: 1 }), [0.7, 1.03]],
    [new nn.SGD({ lr: 0.1, clipNorm: 3 }), [0.8, 1.1]],
    // The corrected averages of the second step are -2 and 12.
    [new nn.Adam({ lr: 0.1, betas }), [0.9, 0.9 + 0.2 / Math.sqrt(12)]],
    [new nn.AdamW({ lr: 0.1, betas, weightDecay: 1 }), [0.8, 0.72 + 0.2 / Math.sqrt(12)]],
  ];
  for (const [optimizer, expected] of cases) {
    for (const dtype of ["float32", "float64", "float16"]) {
      const scale = Object.assign(new Scale(0), { weight: new Variable(ones([], dtype)) });
      const trainer = new nn.Trainer(scale, { loss: dotLoss, optimizer });
      const weights = [];
      for (const gradient of [2, -4]) {
        await trainer.step(ones([1], dtype), tensor([gradient], [1], dtype));
        weights.push(await read(scale.weight));
      }
      assertClose(weights, expected, dtype === "float16" ? 2e-3 : 1e-5);
    }
  }
});

test("each loss has its value and its gradient", async () => {
  const cases = [
    [nn.mseLoss, [[1, 2]], tensor([[0, 4]]), 2.5, [1, -2]],
    [nn.crossEntropy, [[0, Math.log(3)]], tensor(Uint8Array.of(0)), Math.log(4), [-0.75, 0.75]],
    [nn.binaryCrossEntropy, [[0, 200]], tensor([[1, 0]]), (Math.LN2 + 200) / 2, [-0.25, 0.5]],
  ];
  for (const [loss, prediction, target, value, gradient] of cases) {
    const bias = new Variable(zeros([2]));
    const trainer = sgd(
      moduleOf((b, x) => b.add(x, bias), { bias }),
      loss,
    );
    assertClose(await trainer.step(tensor(prediction), target), value);
    assertClose(
      await read(bias),
      gradient.map((slope) => -slope),
    );
  }
});

test("a new learning rate or batch size compiles nothing, and a session sees the new weights", async () => {
  const scale = new Scale(10);
  const session = await Session.create(scale.toGraph(floats(1)));
  let plans = 0;
  const trainer = sgd(scale, (...operands) => ++plans && dotLoss(...operands));
  const steps = [trainer.step(ones([1]), ones([1]))];
  trainer.optimizer.lr = 0.5;
  steps.push(trainer.step(ones([4]), ones([4])));
  assert.deepEqual(await Promise.all(steps), [10, 36]);
  assert.deepEqual(await session.run({ input: ones([1]) }), { output: tensor([7]) });
  assert.equal(plans, 1);
});

test("sizes that keep changing stop compiling", async () => {
  let plans = 0;
  const trainer = sgd(new Scale(1), (...operands) => ++plans && dotLoss(...operands), { lr: 0 });
  for (let length = 1; length < 9; length++) {
    const x = ones([2, length]);
    assert.equal(await trainer.step(x, x), 2 * length);
  }
  assert.equal(plans, 2);
});

test("frozen and unused weights stay, even with weight decay", async () => {
  const [first, second, unused] = [new Scale(2), new Scale(3), new Scale(4)];
  const net = Object.assign(new nn.Sequential(first.requiresGrad(false), second), { unused });
  const trainer = sgd(net, dotLoss, { weightDecay: 1 });
  const weights = () => Promise.all([first, second, unused].map(({ weight }) => read(weight)));
  await trainer.step(ones([1]), ones([1]));
  assert.deepEqual(await weights(), [2, -2, 4]);
  first.requiresGrad(true);
  await trainer.step(ones([1]), ones([1]));
  assert.deepEqual(await weights(), [2, -2, 4]);
  await trainer.step(ones([1]), tensor([2]));
  assert.deepEqual(await weights(), [4, -4, 4]);
});

test("a weight that the loss does not depend on does not decay", async () => {
  const [teacher, student, head] = [new Scale(2), new Scale(3), new Scale(4)];
  const forward = (b, x) => ({
    used: student.forward(b, b.stopGradient(teacher.forward(b, x))),
    unused: head.forward(b, x),
  });
  const net = moduleOf(forward, { teacher, student, head });
  const loss = (b, { used }, target) => dotLoss(b, used, target);
  // The student's gradient is zero too, but it has one.
  await sgd(net, loss, { weightDecay: 0.5 }).step(tensor(1), tensor(0));
  assert.deepEqual(await Promise.all([...net.parameters().values()].map(read)), [2, 1.5, 4]);
});

test("a loss may take the batch's size for a number", async () => {
  const halfMean = (b, y) => b.div(b.reduceSum(y), 2 * y.shape[0]);
  const trainer = sgd(new Scale(6), halfMean, { lr: 0 });
  for (const size of [2, 3, 2]) assert.equal(await trainer.step(ones([size]), {}), 3);
});

test("a step that waits its turn trains the module as it is by then", async () => {
  const net = moduleOf((b, x) => net.part.forward(b, x), { part: new Scale(3) });
  const trainer = sgd(net);
  const steps = [0, 1].map(() => trainer.step(tensor(1), tensor(1)));
  net.part = new Scale(5);
  assert.deepEqual(await Promise.all(steps), [3, 5]);
  assert.equal(await read(net.part.weight), 4);
});

test("an OnnxModule trains the picked weights, on records, with its own dropout seeded", async () => {
  const graph = graphOf({ p: floats("n"), q: floats("n") }, (b, { p, q }) => ({
    y: b.dropout(b.mul(p, b.named("w", ones([64]))), { ratio: 0.5 }),
    z: b.mul(q, b.named("v", ones([64]))),
  }));
  const module = new nn.OnnxModule(graph, { trainable: (name) => name === "w" });
  const trainer = sgd(module, (b, { y, z }, { weights }) => dotLoss(b, b.add(y, z), weights));
  const step = () => trainer.step({ p: ones([64]), q: ones([64]) }, { weights: ones([64]) });
  const start = await trainer.save();
  const loss = await step();
  // The gradient is the mask of the forward pass.
  const after = await read(module.parameters().get("w"));
  assert.equal(loss, 64 + 2 * after.filter((w) => w === -1).length);
  await trainer.load(start);
  await step();
  assert.deepEqual(await read(module.parameters().get("w")), after);
});

test("a failed or aborted step changes nothing, not even the next dropout mask", async () => {
  const [calm, troubled] = [classifier(), classifier()];
  await calm.step(examples, labels);
  await troubled.step(examples, labels);
  const wrong = tensor(new Int32Array(10).fill(2));
  await assert.rejects(troubled.step(examples, wrong), failure("invalid-argument", /crossEntropy/));
  await assert.rejects(troubled.step(ones([10, 4]), labels), failure("shape-mismatch"));
  const controller = new AbortController();
  const aborted = troubled.step(ones([1e5, 3]), zeros([1e5], "int32"), {
    signal: controller.signal,
  });
  controller.abort("enough");
  await assert.rejects(aborted, (reason) => reason === "enough");
  assert.deepEqual(await troubled.save(), await calm.save());
  assert.equal(await troubled.step(examples, labels), await calm.step(examples, labels));
});

test("an epoch has every example once, in a new order", async () => {
  const losses = [];
  const values = tensor([1, 2, 4, 8, 16, 32, 64, 128]);
  manualSeed(1);
  const onProgress = (progress) => losses.push(progress);
  const trainer = sgd(new Scale(1), dotLoss, { lr: 0 });
  await trainer.fit(values, ones([8]), { epochs: 2, batchSize: 3, onProgress });
  assert.deepEqual(
    losses.map(({ epoch, step }) => `${epoch}:${step}`).join(),
    "0:1,0:2,0:3,1:4,1:5,1:6",
  );
  const sums = losses.splice(0).map(({ loss }) => loss);
  assert.deepEqual([sums[0] + sums[1] + sums[2], sums[3] + sums[4] + sums[5]], [255, 255]);
  assert.notDeepEqual(sums.slice(0, 3), sums.slice(3));
  await trainer.fit(values, ones([8]), { batchSize: 3, shuffle: false, onProgress });
  assert.deepEqual(
    losses.map(({ loss }) => loss),
    [7, 56, 192],
  );
});

test("a fit repeats under a seed, and resumes exactly from every step", async () => {
  const fit = async (trainer, afterStep) => {
    const losses = [];
    const onProgress = async ({ loss }) => {
      losses.push(loss);
      trainer.optimizer.lr *= 0.9;
      await afterStep?.();
    };
    await trainer.fit(examples, labels, { epochs: 2, batchSize: 4, onProgress });
    return losses;
  };
  const whole = classifier();
  const checkpoints = [];
  const losses = await fit(whole, async () => checkpoints.push(await whole.save()));
  assert.deepEqual(await fit(classifier()), losses);
  assert.notDeepEqual(await fit(classifier(2)), losses);
  for (const [step, checkpoint] of checkpoints.entries()) {
    const resumed = classifier(9);
    await resumed.load(checkpoint);
    assert.deepEqual(await fit(resumed), losses.slice(step + 1));
    assert.deepEqual(await resumed.save(), await whole.save());
  }
});

test("a fit lets timers run, and goes on after an abort", async () => {
  const [whole, stopped] = [classifier(), classifier()];
  const signal = AbortSignal.timeout(30);
  await assert.rejects(stopped.fit(examples, labels, { epochs: 1e9, batchSize: 5, signal }), {
    name: "TimeoutError",
  });
  let epochs = 0;
  const stop = ({ epoch }) => {
    epochs = epoch + 2;
    throw new Error("stop");
  };
  const again = stopped.fit(examples, labels, { epochs: 1e9, batchSize: 5, onProgress: stop });
  await assert.rejects(again, failure("callback-failed", /stop/));
  for (const trainer of [whole, stopped])
    await trainer.fit(examples, labels, { epochs, batchSize: 5 });
  assert.deepEqual(await stopped.save(), await whole.save());
});

test("a fit that cannot go on from the position starts at epoch 0", async () => {
  const [x, other] = [tensor([1, 2, 4]), tensor([8, 16, 32])];
  const fit = async (trainer, data, epochs, stopAfter) => {
    const [losses, controller] = [[], new AbortController()];
    const onProgress = ({ loss }) => losses.push(loss) === stopAfter && controller.abort();
    const options = { epochs, batchSize: 2, shuffle: false, onProgress, signal: controller.signal };
    const fitting = trainer.fit(data, ones([3]), options);
    await (stopAfter ? assert.rejects(fitting, { name: "AbortError" }) : fitting);
    return losses;
  };
  const fresh = () => sgd(new Scale(1), dotLoss, { lr: 0 });
  for (const [first, second, losses] of [
    [
      [x, 2],
      [x, 2],
      [3, 4, 3, 4],
    ],
    [
      [x, 2],
      [x, 1],
      [3, 4],
    ],
    [
      [x, 2],
      [other, 3],
      [24, 32, 24, 32, 24, 32],
    ],
    [
      [x, 5, 2],
      [x, 1],
      [3, 4],
    ],
    [
      [x, 5, 3],
      [other, 1],
      [24, 32],
    ],
    [
      [x, 5, 3],
      [other, 2],
      [24, 32, 24, 32],
    ],
    [[x, 5, 3], [x, 2], [4]],
  ]) {
    const [trainer, loaded] = [fresh(), fresh()];
    await fit(trainer, ...first);
    await loaded.load(await trainer.save());
    for (const each of [trainer, loaded]) assert.deepEqual(await fit(each, ...second), losses);
  }

  const trainer = fresh();
  await fit(trainer, x, 2);
  await trainer.load(await trainer.save());
  assert.deepEqual(await fit(trainer, x, 3), [3, 4]);
});

test("a checkpoint has frozen weights too, unless trainableOnly", async () => {
  const make = (body, head) =>
    sgd(new nn.Sequential(new Scale(body).requiresGrad(false), new Scale(head)));
  for (const [options, weights] of [
    [undefined, [2, 3]],
    [{ trainableOnly: true }, [7, 3]],
  ]) {
    const resumed = make(7, 8);
    await resumed.load(await make(2, 3).save(options));
    const found = resumed.module.children().map(({ weight }) => read(weight));
    assert.deepEqual(await Promise.all(found), weights);
  }
});

test("a checkpoint that does not fit changes nothing", async () => {
  const trainer = classifier();
  const before = await trainer.save();
  const other = classifier(2).module;
  await assert.rejects(
    trainer.load(await other.save()),
    failure("invalid-argument", /module's load/),
  );
  await assert.rejects(
    trainer.load(await sgd(other).save()),
    failure("invalid-argument", /exp_avg/),
  );
  const damaged = Buffer.from(before);
  damaged.write("?", damaged.lastIndexOf('"steps":') + 8);
  await assert.rejects(trainer.load(damaged), failure("invalid-model", /damaged/));
  assert.deepEqual(await trainer.save(), before);
});

test("a trainer's checkpoint loads into its module, but not under another optimiser", async () => {
  const bytes = await sgd(new Scale(2), dotLoss, { momentum: 0.5 }).save();
  const scale = new Scale(3);
  await assert.rejects(sgd(scale).load(bytes), failure("invalid-argument", /momentum_buffer/));
  await scale.load(bytes);
  assert.equal(await read(scale.weight), 2);
});

test("a trainer outlives its module, and together they leave nothing behind", async () => {
  const use = async () => {
    const net = new nn.Linear(100, 100);
    const trainer = new nn.Trainer(net, { loss: nn.mseLoss, optimizer: new nn.Adam() });
    net.dispose();
    const step = trainer.step(ones([1, 100]), ones([1, 100]));
    trainer.dispose();
    assert.ok((await step) > 0);
    await assert.rejects(trainer.save(), failure("disposed"));
    await new Promise(setImmediate);
    return memory().usedBytes;
  };
  const before = await use();
  assert.ok((await use()) < before + 10_000);
});

test("a target is never broadcast, even where sizes are free", async () => {
  const trainer = sgd(new Scale(1), nn.mseLoss, { lr: 0 });
  await trainer.step(ones([3, 3]), ones([3, 3]));
  for (const shape of [
    [3, 1],
    [1, 3],
  ]) {
    await assert.rejects(
      trainer.step(ones([3, 3]), ones(shape)),
      failure("shape-mismatch", /mseLoss/),
    );
  }
  // The gradient of the mean of (w - 3)^2 is -4, here where the prediction's size depends on data.
  const scale = new Scale(1);
  const positive = (b, x) => b.op("Compress", [scale.forward(b, x), b.greater(x, 0)])[0];
  await sgd(moduleOf(positive, { scale }), nn.mseLoss).step(tensor([1, -1, 1]), tensor([3, 3]));
  assertClose(await read(scale.weight), 5);
});

test("bad input is named", async () => {
  const step = (loss, x, y) => sgd(new nn.Linear(2, 1), loss).step(x, y);
  const x = ones([3, 2]);
  await assert.rejects(
    step(nn.mseLoss, x, ones([3])),
    failure("shape-mismatch", /mseLoss.*target/),
  );
  await assert.rejects(step(nn.crossEntropy, x, ones([3])), failure("invalid-argument", /integer/));
  await assert.rejects(
    step((_, y) => y, x, x),
    failure("shape-mismatch", /one number/),
  );
  await assert.rejects(step(nn.mseLoss, x), failure("invalid-argument", /target/));
  await assert.rejects(step(nn.mseLoss, ones([0, 2]), x), failure("shape-mismatch", /no examples/));
  await assert.rejects(sgd(new nn.ReLU()).step(x, x), failure("invalid-argument", /no parameters/));
  await assert.rejects(sgd(new Scale(1)).fit(x, ones([4])), failure("shape-mismatch", /\[4\]/));
  assert.throws(() => new nn.Adam({ learningRate: 1 }), failure("invalid-argument", /lr,/));
  assert.throws(() => Object.assign(new nn.SGD(), { lr: Number.NaN }), failure("invalid-argument"));
});

/** A trainer with state, of a module that has `fields` and runs `layer`. */
const withMomentum = (layer, fields) =>
  sgd(
    moduleOf((b, x) => layer.forward(b, x), fields),
    dotLoss,
    { momentum: 0.5 },
  );

test("a checkpoint may have a shared weight's state under any of its names", async () => {
  const [before, after, one] = [new Scale(9), new Scale(0), ones([1])];
  const saver = withMomentum(before, { all: [before] });
  await saver.step(one, one);
  const loader = withMomentum(after, { heads: { left: after }, all: [after] });
  await loader.load(await saver.save());
  await loader.step(one, one);
  assert.equal(await read(after.weight), 9 - 1 - 1.5);
});

test("only a checkpoint of 0.1.0 may lack the layers in a plain object", async () => {
  const [before, head, base] = [new Scale(9), new Scale(0), new nn.BatchNorm(1)];
  const saved = Buffer.from(await withMomentum(before, { head: before }).save());
  const trainer = withMomentum(head, { head, parts: { base } });
  await assert.rejects(trainer.load(saved), failure("invalid-argument", /"parts\.base\.weight"/));

  // Blanking this field makes it a file of 0.1.0.
  const field = ',"collections":true';
  saved.write(" ".repeat(field.length), saved.indexOf(field));
  await trainer.load(saved);
  assert.deepEqual([await read(head.weight), await read(base.weight)], [9, [1]]);
  const withArray = withMomentum(head, { head, parts: { base }, list: [base] });
  await assert.rejects(withArray.load(saved), failure("invalid-argument", /no entry for/));
});
