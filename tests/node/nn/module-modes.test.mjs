// Training and inference: the call decides, and a child's own eval() holds.

import assert from "node:assert/strict";
import { before, test } from "node:test";
import { init, ones, Session, tensor } from "heddle";
import * as nn from "heddle/nn";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { assertClose, dotLoss, moduleOf, read, Scale, TRAINING } from "../support/nn.mjs";

before(() => init());

const trainerOf = (module) =>
  new nn.Trainer(module, { loss: dotLoss, optimizer: new nn.SGD({ lr: 0 }) });

/** Multiplies by `factor` in training, and by 1 in inference. */
function telling(factor) {
  const module = moduleOf((b, x) => b.mul(x, module.training ? factor : 1));
  return module;
}

test("run and toGraph are inference, whatever mode the module was left in", async () => {
  const norm = new nn.BatchNorm(1, { eps: 0 });
  norm.running_mean.write(tensor([3]));
  norm.running_var.write(tensor([4]));
  const net = new nn.Sequential(norm, new nn.Dropout());
  const saved = await net.save();
  for (const leave of [() => {}, () => net.train(), () => net.eval()]) {
    leave();
    assertClose((await net.run(tensor([[7]]))).toArray(), [2]);
    const session = await Session.create(await net.toGraph(floats("batch", 1)).toOnnx());
    assertClose(session.runSync({ input: tensor([[7], [1]]) }).output.toArray(), [2, -1]);
  }
  assert.deepEqual(await net.save(), saved);
});

test("a builder of one's own gets inference until train()", async () => {
  const net = new nn.Sequential(telling(2));
  const result = async () => {
    const graph = graphOf({ x: floats(1) }, (b, { x }) => ({ y: net.forward(b, x) }));
    return (await Session.create(graph)).runSync({ x: ones([1]) }).y.data[0];
  };
  assert.equal(await result(), 1);
  net.train();
  assert.equal(await result(), 2);
  net.eval();
  assert.equal(await result(), 1);
});

test("an eval() and a run in onProgress leave the rest of a fit in training", async () => {
  const net = new nn.Sequential(new Scale(1), telling(2));
  const seen = [];
  const onProgress = async ({ loss }) => seen.push(loss, (await net.eval().run(ones([1]))).data[0]);
  await trainerOf(net).fit(ones([1]), ones([1]), { epochs: 2, onProgress });
  assert.deepEqual(seen, [2, 1, 2, 1]);
});

test("a child that was itself put in eval() stays so, with all below it", async () => {
  const [inner, head] = [telling(2), telling(5)];
  const body = new nn.Sequential(inner, telling(3));
  const whole = () => new nn.Sequential(new Scale(1), body, head);
  const staged = () =>
    new nn.DynamicGraph()
      .addModule("scale", new Scale(1))
      .addModule("body", body)
      .addModule("head", head)
      .addCondition("always", () => true)
      .setGraph(nn.sequence("scale", "body", nn.conditional("always", "head")));
  for (const net of [whole(), staged()]) {
    const trainer = trainerOf(net);
    for (const [change, product] of [
      [() => net.eval(), 2 * 3 * 5],
      [() => body.eval(), 5],
      [() => net.eval(), 5],
      [() => inner.train(), 2 * 5],
      [() => net.train(), 2 * 3 * 5],
    ]) {
      change();
      assert.equal(await trainer.step(ones([1]), ones([1])), product, String(change));
      assert.equal((await net.run(ones([1]), TRAINING)).data[0], product);
      assert.equal((await net.run(ones([1]))).data[0], 1);
    }
  }
});

test("a forward may put a child in eval()", async () => {
  const child = telling(2);
  const net = moduleOf((b, x) => child.eval().forward(b, x), { child });
  assert.equal((await net.run(ones([1]), TRAINING)).data[0], 1);
});

test("training a batch norm on one value per channel is an error, which changes nothing", async () => {
  const norm = new nn.BatchNorm(2);
  const saved = await norm.save();
  const refusal = failure("invalid-argument", /more than one value per channel/);
  for (const x of [ones([1, 2]), ones([1, 2, 1, 1])]) {
    await assert.rejects(norm.run(x, TRAINING), refusal);
    await assert.rejects(trainerOf(norm).step(x, x), refusal);
  }
  assert.deepEqual(await norm.save(), saved);
  await norm.run(tensor([1, 3, 2, 6], [1, 2, 2]), TRAINING);
  assertClose(await read(norm.running_mean), [0.2, 0.4]);
});

test("fit gives no batch norm a last batch of one example", async () => {
  const norm = new nn.BatchNorm(1, { momentum: 1 });
  const x = tensor([0, 0, 1, 2, 6], [5, 1]);
  await trainerOf(norm).fit(x, x, { batchSize: 2, shuffle: false });
  assert.equal(await read(norm.num_batches_tracked), 2n);
  assertClose(await read(norm.running_mean), [3]);
});

test("an eval() holds for the layers that it reached, however a network gets to them", async () => {
  const loss = (net) => trainerOf(net).step(ones([1]), ones([1]));
  const pretrained = new nn.Sequential(telling(2), telling(3)).eval();
  const reused = pretrained.children().slice(0, -1);
  assert.equal(await loss(new nn.Sequential(...reused, new Scale(1), telling(5))), 5);

  const alias = telling(2);
  const backbone = new nn.Sequential(alias, new Scale(1));
  const net = moduleOf((b, x) => backbone.forward(b, x), { alias, backbone });
  backbone.eval();
  assert.equal(await loss(net), 1);
  // An eval() above what is trained is overruled, like one of the whole.
  net.train().eval();
  assert.equal(await loss(backbone), 2);
});

test("a child that the loss calls trains, and a module from outside does not", async () => {
  const [head, teacher] = [telling(2), telling(3)];
  const net = new nn.DynamicGraph()
    .addModule("scale", new Scale(1))
    .addModule("head", head)
    .setGraph("scale");
  const loss = (b, y, target) => dotLoss(b, head.forward(b, y), teacher.forward(b, target));
  const trainer = new nn.Trainer(net, { loss, optimizer: new nn.SGD({ lr: 0 }) });
  assert.equal(await trainer.step(ones([1]), ones([1])), 2);
  head.eval();
  assert.equal(await trainer.step(ones([1]), ones([1])), 1);
});

test("a module from outside that the loss calls follows its own train() and eval()", async () => {
  const teacher = telling(3).train();
  const loss = (b, y, target) => dotLoss(b, y, teacher.forward(b, target));
  const trainer = new nn.Trainer(new Scale(1), { loss, optimizer: new nn.SGD({ lr: 0 }) });
  const step = () => trainer.step(ones([1]), ones([1]));
  assert.equal(await step(), 3);
  teacher.eval();
  assert.equal(await step(), 1);
  teacher.train();
  assert.equal(await step(), 3);
});

test("a plain condition sees the mode of the call", async () => {
  const net = new nn.DynamicGraph()
    .addModule("auxiliary", new Scale(2))
    .addCondition("training", () => net.training)
    .setGraph(nn.conditional("training", "auxiliary"));
  assert.equal(await trainerOf(net).step(ones([1]), ones([1])), 2);
  assert.equal((await net.run(ones([1]), TRAINING)).data[0], 2);
  assert.equal((await net.train().run(ones([1]))).data[0], 1);
});
