// A tour of the API in small steps, for the tests of what happens when something goes wrong midway.
// It passes through every kind of callback, and each step checks its own result. A step that fails
// may be taken again.

import assert from "node:assert/strict";
import {
  freeze,
  GraphBuilder,
  loadOnnx,
  registerOp,
  Session,
  tensor,
  Variable,
  VariableStore,
} from "heddle";
import * as nn from "heddle/nn";
import { floats, graphOf } from "./helpers.mjs";

export const x = tensor([
  [1, 2],
  [3, 4],
]);
const times = (factor) => x.toArray().map((row) => row.map((value) => value * factor));
const expect = (result, values) => assert.deepEqual(result.toArray(), values);
const twice = (b, value) => b.op("Twice", [value])[0];
const thrice = (b, value) => b.op("Thrice", [value])[0];
const LONG_TEXT = "Grüße\0, 世界 🧵 ".repeat(400);

/** What the steps share. `onCallback` is told the kind of each callback, from inside it. */
export class Tour {
  /** All that has to be disposed of. */
  resources = [];
  unregisters = [];

  /** `size` is the name of the free dimension. */
  constructor({ onCallback = () => {}, size = "rows" } = {}) {
    this.size = size;
    this.watched =
      (kind, callback = () => {}) =>
      (...args) => {
        onCallback(kind, this);
        return callback(...args);
      };
  }

  own(resource) {
    this.resources.push(resource);
    return resource;
  }

  unregister() {
    for (const unregister of this.unregisters) unregister();
  }

  dispose() {
    for (const resource of this.resources) resource.dispose();
  }
}

class Scale extends nn.Module {
  constructor(t) {
    super();
    this.weight = t.weight;
    this.forward = t.watched("forward", (b, input) => b.mul(input, this.weight));
  }
}

const BUILDING = {
  "register an operator"(t) {
    const doubled = ({ data, shape }) =>
      tensor(
        data.map((value) => 2 * value),
        shape,
      );
    const op = {
      infer: t.watched("infer", (specs) => specs),
      run: t.watched("run", (tensors) => tensors.map(doubled)),
      gradient: t.watched("gradient", (b, { gradients }) => [b.mul(gradients[0], 2)]),
      pure: true,
    };
    t.unregisters.push(registerOp("Twice", op));
  },
  "register an expansion"(t) {
    const expand = t.watched("expand", (b, [value]) => [b.mul(value, 3)]);
    t.unregisters.push(registerOp("Thrice", { expand }));
  },
  "build a part"(t) {
    const shifted = (b, { x }) => ({ y: b.add(thrice(b, x), b.named("shift", tensor([1, 2]))) });
    t.part = t.own(graphOf({ x: floats(t.size, 2) }, shifted));
  },
  "make a builder": (t) => (t.b = t.own(new GraphBuilder())),
  "make a variable": (t) => (t.runs = t.own(new Variable(tensor(0)))),
  "declare an input": (t) => (t.x = t.b.input("x", floats(t.size, 2))),
  "add nodes": (t) => (t.six = thrice(t.b, twice(t.b, t.x))),
  cond(t) {
    const { b, six } = t;
    const branches = [t.watched("branch", () => [twice(b, six)]), t.watched("branch", () => [six])];
    [t.twelve] = b.cond(b.greater(b.reduceSum(t.x), 0), ...branches);
  },
  whileLoop(t) {
    const { b } = t;
    const condition = t.watched("condition", (i) => b.lesser(i, 2));
    const body = t.watched("body", (i, value) => [b.add(i, 1), twice(b, value)]);
    [, t.four] = b.whileLoop([0, t.x], condition, body);
  },
  scan(t) {
    const add = ([sum], [row]) => ({ carried: [t.b.add(sum, thrice(t.b, row))] });
    [t.sums] = t.b.scan([tensor([0, 0])], [t.x], t.watched("body", add)).carried;
  },
  gradients: (t) => ([t.slope] = t.b.gradients(t.twelve, [t.x])),
  call(t) {
    t.store ??= new VariableStore();
    const trainable = t.watched("trainable", () => true);
    t.shifted = t.b.call(t.part, { x: t.x }, { trainable, store: t.store }).y;
    t.own(t.store.get("shift"));
  },
  evaluate: async (t) => expect((await t.b.evaluate([t.twelve], { x }))[0], times(12)),
  build(t) {
    const { twelve, four, slope, shifted } = t;
    t.graph = t.own(t.b.build({ twelve, four, slope, shifted, two: twice(t.b, tensor([1])) }));
  },
  "build with state"(t) {
    t.b.assign(t.runs, t.b.add(t.runs, 1));
    t.carrier = t.own(t.b.build({ next: t.b.add(t.b.input("sum", floats(2)), t.sums) }));
  },
  describe(t) {
    assert.match(t.graph.toString(), /Twice/);
    assert.equal(t.graph.nodes.length, t.graph.nodeCount);
  },
};

function expectOutputs({ twelve, four, slope, shifted, two }) {
  expect(twelve, times(12));
  expect(four, times(4));
  assert.deepEqual([...slope.data], [12, 12, 12, 12]);
  assert.deepEqual([...shifted.data], [4, 8, 10, 14]);
  expect(two, [2]);
}

const carry = async (session, sums) =>
  expect((await session.run({ x }, { outputs: ["next"] })).next, sums);

const RUNNING = {
  compile: async (t) => (t.session = t.own(await Session.create(t.graph))),
  runSync: (t) => expectOutputs(t.session.runSync({ x })),
  async "run for other outputs"(t) {
    const options = { outputs: ["four"], signal: new AbortController().signal };
    expect((await t.session.run({ x }, options)).four, times(4));
  },
  async "keep an output"(t) {
    t.kept = t.own((await t.session.run({ x }, { keepOnDevice: ["four"] })).four);
  },
  "read it": async (t) => expect(await t.kept.read(), times(4)),
  inspect: async (t) => expect((await t.session.inspect({ x })).get("four"), times(4)),
  profile: async (t) => assert.ok((await t.session.profile({ x })).steps.length > 0),
  freeze: async (t) => (t.frozen = t.own((await freeze(t.graph)).graph)),
  "compile what is frozen": async (t) => (t.thawed = t.own(await Session.create(t.frozen))),
  "run what is frozen": async (t) => expectOutputs(await t.thawed.run({ x })),
  export: async (t) => (t.file = await t.part.toOnnx()),
  load: async (t) => t.own(await loadOnnx(t.file, { onProgress: t.watched("onProgress") })),
  "compile a file": async (t) => (t.loaded = t.own(await Session.create(t.file))),
  "run a file": (t) => assert.deepEqual([...t.loaded.runSync({ x }).y.data], [4, 8, 10, 14]),
  async "compile with state"(t) {
    const state = t.watched("state", () => ({ sum: "next" }));
    t.carrying = t.own(await Session.create(t.carrier, { state }));
  },
  reset: (t) => t.carrying.reset({ sum: tensor([100, 200]) }),
  "run with state": (t) => carry(t.carrying, [112, 218]),
  fork: async (t) => (t.fork = t.own(await t.carrying.fork())),
  "run with state again": (t) => carry(t.carrying, [124, 236]),
  "run the fork": (t) => carry(t.fork, [124, 236]),
  "count the runs": async (t) => expect(await t.runs.read(), 3),
  "save a store": async (t) => (t.checkpoint = await t.store.save()),
  "load a store": (t) => t.store.load(t.checkpoint),
  async "pass long strings"(t) {
    const b = t.own(new GraphBuilder());
    const text = b.input(LONG_TEXT, { dtype: "string", shape: [] });
    const [same] = await b.evaluate([b.identity(text)], { [LONG_TEXT]: tensor(LONG_TEXT) });
    assert.deepEqual([same.toArray(), text.name], [LONG_TEXT, LONG_TEXT]);
  },
};

// The loss is the weight's square, so each step halves the weight.
const batch = [tensor([[1]]), tensor([[0]])];

const TRAINING = {
  "make a module"(t) {
    t.weight = t.own(new Variable(tensor([1])));
    t.module = t.own(new Scale(t));
  },
  "make a network"(t) {
    t.network = t.own(new nn.DynamicGraph());
    t.network
      .addModule("scale", t.module)
      .addCondition(
        "positive",
        t.watched("condition", ({ data }) => data[0] > 0),
      )
      .addFunction(
        "same",
        t.watched("function", (value) => value),
      )
      .addCombiner(
        "first",
        t.watched("combiner", ([first]) => first),
      )
      .setGraph(nn.conditional("positive", nn.parallel(["scale", nn.fn("same")], "first")));
  },
  "run the network": async (t) => expect(await t.network.run(x), times(1)),
  "make a trainer"(t) {
    const options = { loss: t.watched("loss", nn.mseLoss), optimizer: new nn.SGD({ lr: 0.25 }) };
    t.trainer = t.own(new nn.Trainer(t.module, options));
  },
  step: async (t) => assert.equal(await t.trainer.step(...batch), 1),
  fit: (t) => t.trainer.fit(...batch, { epochs: 2, onProgress: t.watched("onProgress") }),
  "run the module": async (t) => expect(await t.module.run(x), times(1 / 8)),
};

/** The name and the function of each step, in order. */
export const STEPS = Object.entries({ ...BUILDING, ...RUNNING, ...TRAINING });

/** Takes the steps for as long as `goesOn` accepts their names, and then frees what they made. */
export async function takeTour(tour, goesOn = () => true) {
  try {
    for (const [name, step] of STEPS) {
      if (!goesOn(name)) return;
      await step(tour);
    }
  } finally {
    tour.dispose();
    tour.unregister();
  }
}
