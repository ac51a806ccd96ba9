// What a module's fields hold is trained and saved, and a change to them takes effect.

import assert from "node:assert/strict";
import { before, test } from "node:test";
import { init, ones, tensor, Variable, VariableStore } from "heddle";
import * as nn from "heddle/nn";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { dotLoss, moduleOf, read, Scale, TRAINING } from "../support/nn.mjs";

before(() => init());

const one = ones([1]);
const run = async (module, options) => (await module.run(one, options)).data[0];
const sgd = (module, lr, loss = dotLoss) =>
  new nn.Trainer(module, { loss, optimizer: new nn.SGD({ lr }) });

test("layers in plain objects, Maps, Sets and stores are trained and saved", async () => {
  class Net extends nn.Module {
    heads = { left: new Scale(1), deep: [{ right: new Scale(2) }], title: "heads" };
    experts = new Map([["first", new Scale(3)]]);
    extras = new Set([new Scale(4)]);
    store = new VariableStore();

    constructor() {
      super();
      this.store.create("shift", tensor(5));
      this.heads.self = this.heads;
    }

    forward(b, x) {
      const parts = this.children().map((child) => child.forward(b, x));
      return b.add(b.merge(parts, "add"), this.store.get("shift"));
    }
  }
  const [net, copy] = [new Net(), new Net()];
  await sgd(net, 1).step(one, one);
  await copy.load(await net.save());
  const weights = [...copy.parameters()].map(async ([name, weight]) => [name, await read(weight)]);
  assert.deepEqual(await Promise.all(weights), [
    ["heads.left.weight", 0],
    ["heads.deep.0.right.weight", 1],
    ["experts.first.weight", 2],
    ["extras.0.weight", 3],
    ["store.shift", 4],
  ]);
});

test("two variables of one name are not saved as one", async () => {
  const parts = { "a.weight": new Variable(one), a: new Scale(1) };
  const saving = moduleOf(() => {}, { parts }).save();
  await assert.rejects(saving, failure("invalid-argument", /"parts\.a\.weight"/));
});

test("weights that no public field holds are refused by name", async () => {
  class Secretive extends nn.Module {
    open = new Scale(1);
    #hidden;

    constructor(hidden) {
      super();
      this.#hidden = hidden;
    }

    forward(b, x) {
      return this.#hidden.forward(b, this.open.forward(b, x));
    }
  }
  const graph = graphOf({ x: floats(1) }, (b, { x }) => ({ y: b.mul(x, b.named("w", one)) }));
  for (const [hidden, name] of [
    [new nn.Linear(1, 1), /Secretive uses the "weight" of Linear, float32\[1, 1\]/],
    [new nn.OnnxModule(graph, { trainable: () => true }), /the "w" of OnnxModule/],
  ]) {
    const net = new Secretive(hidden);
    await assert.rejects(run(net), failure("invalid-argument", name));
    await assert.rejects(sgd(net, 1).step(one, one), failure("invalid-argument", name));
    assert.throws(() => net.toGraph(floats(1)), failure("invalid-argument", name));
  }
  // A layer with no weights loses nothing, and follows the mode.
  const dropping = new Secretive(new nn.Dropout());
  assert.equal(await run(dropping), 1);
  assert.notEqual(await run(dropping, TRAINING), 1);
});

test("a changed field applies to the next run and the next step", async () => {
  class Settings {
    factor = 1;
  }
  class Tempered extends Scale {
    temperature = 1;
    options = { nested: { factor: 1 } };
    settings = new Settings();
    table = new Map([["factor", 1]]);
    mask = tensor([1]);

    forward(b, x) {
      const { temperature, options, settings, table, late = 1 } = this;
      const factor = temperature * options.nested.factor * settings.factor * table.get("factor");
      return b.mul(b.mul(super.forward(b, x), factor * late), this.mask);
    }
  }
  const part = new Tempered(1);
  const net = new nn.Sequential(part);
  const trainer = sgd(net, 0);
  let expected = 1;
  for (const double of [
    () => (part.temperature = 2),
    () => (part.options.nested.factor = 2),
    () => (part.settings.factor = 2),
    () => part.table.set("factor", 2),
    () => part.mask.data.fill(2),
    () => (part.late = 2),
    () => {},
  ]) {
    const results = [await run(net), await trainer.step(one, one), await run(part)];
    assert.deepEqual(results, [expected, expected, expected]);
    double();
    expected *= 2;
  }
});

test("a field that only the loss or a DynamicGraph's function reads applies too", async () => {
  const net = Object.assign(new nn.DynamicGraph(), { gain: 1, penalty: 0 })
    .addModule("scale", new Scale(1))
    .addFunction("gain", { build: (b, x) => b.mul(x, net.gain) })
    .setGraph(nn.sequence("scale", nn.fn("gain")));
  const trainer = sgd(net, 0, (b, y, target) => b.add(dotLoss(b, y, target), net.penalty));
  assert.equal(await trainer.step(one, one), 1);
  net.penalty = 10;
  assert.equal(await trainer.step(one, one), 11);
  net.gain = 3;
  assert.equal(await trainer.step(one, one), 13);
});

test("after a trace that failed, fields are plain, and still followed", async () => {
  const part = moduleOf((b, x) => b.mul(x, part.gain), { gain: 1 });
  const keepShape = (b, x) => {
    net.lastShape = x.shape;
    return part.forward(b, x);
  };
  const net = moduleOf(keepShape, { part });
  assert.equal(await run(part), 1);
  assert.throws(() => net.toGraph(floats("batch")), failure("invalid-argument", /"batch"/));
  assert.equal(Object.getOwnPropertyDescriptor(part, "gain").value, 1);
  part.gain = 2;
  assert.deepEqual([await run(part), await run(net)], [2, 2]);
});

test("a changed setting of the optimiser applies to the next step", async () => {
  const scale = new Scale(9);
  const trainer = sgd(scale, 1);
  await trainer.step(one, one);
  trainer.optimizer.weightDecay = 0.5;
  await trainer.step(one, one);
  assert.equal(await read(scale.weight), 8 - (1 + 0.5 * 8));
});

test("a field that no trace reads may change without another trace", async () => {
  const scale = Object.assign(new Scale(1), { losses: [], epoch: 0 });
  const onProgress = async ({ loss, epoch }) => {
    scale.losses.push(loss, await run(scale));
    scale.epoch = epoch;
  };
  await sgd(scale, 1).fit(one, one, { epochs: 4, onProgress });
  assert.equal(scale.traces, 2);
});

test("a field may hold linked data of any depth, with any number of paths", async () => {
  const last = { factor: 2 };
  let chain = last;
  for (let i = 0; i < 20_000; i++) chain = { next: chain };
  const clique = Array.from({ length: 40 }, () => ({ scale: new Scale(1) }));
  for (const node of clique) node.neighbours = [...clique];
  const forward = (b, x) => {
    let link = net.chain;
    while (link.next) link = link.next;
    return b.mul(x, link.factor);
  };
  const net = moduleOf(forward, { chain, clique });
  assert.equal(await run(net), 2);
  last.factor = 3;
  assert.equal(await run(net), 3);
  assert.equal(net.parameters().size, clique.length);
});

test("an array of layers is saved under each of its names", async () => {
  const layers = [new Scale(2)];
  const saved = await moduleOf(() => {}, { options: { layers }, twice: [layers, layers] }).save();
  const untied = moduleOf(() => {}, { twice: [[new Scale(1)], [new Scale(1)]] });
  const result = await untied.load(saved, { strict: false });
  assert.deepEqual(result, { missing: [], unexpected: ["options.layers.0.weight"] });
});

test("a file with no layers of plain objects loads strictly if those are frozen", async () => {
  const netOf = (factor, parts) => moduleOf(() => {}, { head: new Scale(factor), parts });
  const saved = await netOf(2, {}).save();
  const base = new nn.BatchNorm(1);
  const net = netOf(1, { base });
  const refusal = failure("invalid-argument", /"parts\.base\.weight"/);
  await assert.rejects(net.load(saved), refusal);
  base.requiresGrad(false);
  assert.ok((await net.load(saved)).missing.includes("parts.base.running_mean"));
  assert.equal(await read(net.head.weight), 2);

  // This file has such a layer, so it cannot be one of 0.1.0.
  net.parts.other = new Scale(1);
  await assert.rejects(net.load(await netOf(2, { other: new Scale(1) }).save()), refusal);
});

test("parameters() in a loss and children() in forward read no other field", async () => {
  const scale = new Scale(1);
  const forward = (b, x) => net.children().reduce((y, child) => child.forward(b, y), x);
  const net = moduleOf(forward, { layers: [scale], log: [] });
  const penalised = (b, y, target) =>
    b.merge([dotLoss(b, y, target), ...net.parameters().values()], "add");
  const trainer = sgd(net, 0, penalised);
  await trainer.fit(one, one, { epochs: 4, onProgress: ({ loss }) => net.log.push(loss) });
  assert.deepEqual([net.log, scale.traces], [[2, 2, 2, 2], 1]);
  net.layers.push(new Scale(3));
  assert.equal(await trainer.step(one, one), 3 + 1 + 3);
});

test("a frozen module in a closure is used, but not trained, saved or disposed", async () => {
  const shared = new nn.Sequential(new Scale(3), new nn.BatchNorm(1, { eps: 0 }));
  shared.eval().requiresGrad(false);
  const [saved, own, x] = [await shared.save(), new Scale(5), ones([1, 1])];
  const net = moduleOf((b, x) => shared.forward(b, own.forward(b, x)), { own });
  const trainer = sgd(net, 1);
  assert.equal(await trainer.step(x, x), 15);
  assert.equal(await read(own.weight), 5 - 3);
  await moduleOf(() => {}, { own: new Scale(0) }).load(await net.save());
  trainer.dispose();
  net.dispose();
  assert.equal((await shared.run(x)).data[0], 3);
  assert.deepEqual(await shared.save(), saved);
});
