// DynamicGraph. Most cases run with plain callbacks, compiled ones, and both kinds together.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { freeze, manualSeed, ones, randn, Session, tensor } from "heddle";
import * as nn from "heddle/nn";
import { conditional, DynamicGraph, fn, loop, parallel, sequence } from "heddle/nn";
import { failure, floats } from "../support/helpers.mjs";
import { assertClose, dotLoss, moduleOf, read, Scale } from "../support/nn.mjs";

const PLAIN = {
  large: async (x) => x.data[0] > 1,
  halve: (x) =>
    tensor(
      x.data.map((value) => value / 2),
      x.shape,
    ),
  max: (xs) => xs.reduce((p, q) => (p.data[0] > q.data[0] ? p : q)),
};
const COMPILED = {
  large: { build: (b, x) => b.greater(b.gather(b.reshape(x, [-1]), 0), 1) },
  halve: { build: (b, x) => b.mul(x, 0.5) },
  max: { build: (b, xs) => xs.reduce((p, q) => b.max(p, q)) },
};
const KINDS = {
  plain: PLAIN,
  compiled: COMPILED,
  "plain conditions": { ...COMPILED, large: PLAIN.large },
  "compiled conditions": { ...PLAIN, large: COMPILED.large },
};

function network({ large, halve, max }, structure) {
  return new DynamicGraph()
    .addModule("double", new Scale(2))
    .addModule("triple", new Scale(3))
    .addCondition("large", large)
    .addFunction("halve", halve)
    .addCombiner("max", max)
    .setGraph(structure);
}

const run = async (net, ...x) => (await net.run(tensor(x))).toArray();
const told = ({ history }) => history.map((entry) => Object.values(entry).join(":")).join(" ");
const weights = (net, ...names) =>
  Promise.all(names.map((name) => read(net.getModule(name).weight)));

const RUNS = [
  [sequence(), 5, [5], ""],
  [
    sequence("double", sequence(fn("halve"), "triple")),
    1,
    [3],
    "module:double function:halve module:triple",
  ],
  [conditional("large", "double", "triple"), 2, [4], "branch:large:true module:double"],
  [conditional("large", "double", "triple"), 1, [3], "branch:large:false module:triple"],
  [conditional("large", fn("halve")), 1, [1], "branch:large:false"],
  [parallel(["double", sequence()]), 1, [2, 1], "module:double combine:concat"],
  [parallel(["double", fn("halve")], "add"), 2, [5], "module:double function:halve combine:add"],
  [parallel(["double", "triple"], "mean"), 2, [5], "module:double module:triple combine:mean"],
  [parallel(["double", "triple"], "max"), 2, [6], "module:double module:triple combine:max"],
  [loop(fn("halve"), "large", 9), 1, [1], ""],
  [
    loop(fn("halve"), "large", 9),
    3,
    [0.75],
    "iteration:large:0 function:halve iteration:large:1 function:halve",
  ],
  [
    loop(parallel([sequence(), sequence()]), "large", 2),
    2,
    [2, 2, 2, 2],
    "iteration:large:0 combine:concat iteration:large:1 combine:concat",
  ],
  [
    loop(
      sequence(loop(fn("halve"), "large", 1), conditional("large", sequence(), "triple")),
      "large",
      2,
    ),
    4,
    [3],
    "iteration:large:0 iteration:large:0 function:halve branch:large:true " +
      "iteration:large:1 iteration:large:0 function:halve branch:large:false module:triple",
  ],
];

for (const [title, kind] of Object.entries(KINDS)) {
  describe(title, () => {
    test("each structure gives its result and its history", async () => {
      for (const [structure, x, y, history] of RUNS) {
        const net = network(kind, JSON.parse(JSON.stringify(structure)));
        assert.deepEqual(net.graph, structure);
        assert.deepEqual([await run(net, x), told(net)], [y, history]);
      }
    });

    test("a nested network keeps its own history, and its edits reach the outer one", async () => {
      const inner = network(kind, conditional("large", fn("halve")));
      const outer = network(COMPILED, sequence("double", "inner")).addModule("inner", inner);
      assert.deepEqual(await run(outer, 3), [3]);
      assert.equal(told(outer), "module:double module:inner");
      assert.equal(told(inner), "branch:large:true function:halve");
      inner.setGraph("triple");
      assert.deepEqual(await run(outer, 3), [18]);
      outer.clearHistory();
      assert.deepEqual([told(outer), told(inner)], ["", "module:triple"]);
    });

    test("stretches are traced once, whichever way runs go", async () => {
      const net = network(
        kind,
        sequence(conditional("large", "double"), loop("triple", "large", 4)),
      );
      for (const x of [[2], [0], [3, 4], [1]]) await run(net, ...x);
      assert.deepEqual(
        net.children().map(({ traces }) => traces),
        [1, 1],
      );
    });
  });
}

for (const kind of ["compiled", "plain conditions"]) {
  describe(`training with ${kind}`, () => {
    const trainerOf = (net, options) =>
      new nn.Trainer(net, { loss: dotLoss, optimizer: new nn.SGD({ lr: 0.01, ...options }) });

    test("only the branch that is taken moves, even with momentum", async () => {
      const net = network(KINDS[kind], conditional("large", "double", "triple"));
      const trainer = trainerOf(net, { momentum: 0.5 });
      assert.equal(await trainer.step(tensor([10]), ones([1])), 20);
      assert.equal(told(net), "branch:large:true module:double");
      await trainer.step(tensor([1]), ones([1]));
      assertClose(await weights(net, "double", "triple"), [1.9, 2.99]);
      // A gradient of zero on the path still lets the momentum act.
      await trainer.step(tensor([10]), tensor([0]));
      assertClose(await weights(net, "double", "triple"), [1.85, 2.99]);
    });

    test("the gradient passes through loops, functions and combiners", async () => {
      const body = sequence(parallel(["double", "triple"], "max"), fn("halve"));
      const net = network(KINDS[kind], loop(body, "large", 3));
      // The loss is 2 (w / 2)^3, whose slope at 3 is 6.75.
      assertClose(await trainerOf(net).step(tensor([2]), ones([1])), 6.75);
      assertClose(await weights(net, "double", "triple"), [2, 3 - 0.0675]);
    });

    test("a step has the mask that its condition saw, and one batch-norm update", async () => {
      manualSeed(1);
      const norm = new nn.BatchNorm(1);
      const aside = moduleOf((b, x) => b.add(x, b.mul(norm.forward(b, x), 0)), { norm });
      const structure = sequence("aside", "drop", conditional("large", "double", "triple"));
      const net = network(KINDS[kind], structure)
        .addModule("aside", aside)
        .addModule("drop", new nn.Dropout());
      const trainer = trainerOf(net, { lr: 0 });
      const seen = new Set();
      for (let step = 0; step < 16; step++) {
        const loss = await trainer.step(ones([2, 1]), tensor([[1], [0]]));
        seen.add(`${loss} ${net.history[2].taken}`);
      }
      assert.deepEqual(seen, new Set(["4 true", "0 false"]));
      assert.equal(await read(norm.num_batches_tracked), 16n);
      assertClose(await read(norm.running_mean), [1 - 0.9 ** 16]);
    });

    test("each pass of a loop has its own mask, which its gradient shares", async () => {
      manualSeed(1);
      const always = kind === "compiled" ? { build: (b) => b.constant(tensor(true)) } : () => true;
      const net = network(KINDS[kind], sequence("double", loop("drop", "always", 2)))
        .addModule("drop", new nn.Dropout())
        .addCondition("always", always);
      const loss = await trainerOf(net, { lr: 1 }).step(ones([4000]), ones([4000]));
      // A quarter of the elements stay, at four times their size.
      assertClose(loss / 8000, 1, 0.1);
      assert.deepEqual(await weights(net, "double"), [2 - loss / 2]);
    });

    test("an edit keeps the optimiser's state of the modules that stay", async () => {
      const net = network(KINDS[kind], conditional("large", parallel(["double", "triple"], "add")));
      const trainer = trainerOf(net, { momentum: 0.5 });
      await trainer.step(tensor([10]), ones([1]));
      net.replaceModule("triple", new Scale(5));
      await trainer.step(tensor([10]), ones([1]));
      assertClose(await weights(net, "double", "triple"), [1.75, 4.9]);
    });
  });
}

test("a step whose condition throws changes nothing", async () => {
  const cause = new Error("mine");
  const net = network(COMPILED, sequence("norm", conditional("bad", "double")))
    .addModule("norm", new nn.BatchNorm(2))
    .addCondition("bad", () => Promise.reject(cause));
  const trainer = new nn.Trainer(net, { loss: nn.mseLoss, optimizer: new nn.Adam() });
  const before = await trainer.save();
  await assert.rejects(trainer.step(randn([3, 2]), ones([3, 2])), {
    code: "callback-failed",
    cause,
  });
  assert.deepEqual(await trainer.save(), before);
});

test("a signal stops a loop of plain callbacks", async () => {
  const net = network(PLAIN, loop(sequence(), "large", 1e15));
  const running = net.run(tensor([2]), { signal: AbortSignal.timeout(10) });
  await assert.rejects(running, { name: "TimeoutError" });
});

test("edits apply from the next run, and a run in flight keeps the old structure", async () => {
  for (const kind of [PLAIN, COMPILED]) {
    const net = network(kind, sequence(conditional("large", "double"), "triple"));
    const inFlight = run(net, 2);
    net.modifyGraph((structure) => ({ ...structure, steps: structure.steps.slice(0, 1) }));
    net.removeModule("triple").replaceModule("double", new Scale(10));
    assert.deepEqual([await run(net, 2), await inFlight], [[20], [12]]);
    assert.deepEqual(net.moduleNames(), ["double"]);
  }
});

test("a run or a step in flight outlives the modules that it began with", async () => {
  const net = network(PLAIN, conditional("large", "double"));
  const trainer = new nn.Trainer(net, { loss: dotLoss, optimizer: new nn.SGD() });
  for (const begin of [() => run(net, 3), () => trainer.step(tensor([3]), ones([1]))]) {
    const old = net.getModule("double");
    const result = begin();
    net.replaceModule("double", new Scale(2));
    old.dispose();
    assertClose(await result, 6);
    await assert.rejects(old.weight.read(), failure("disposed"));
  }
  trainer.dispose();
  const { weight } = net.getModule("double");
  const result = run(net, 3);
  net.dispose();
  assertClose(await result, 6);
  await assert.rejects(weight.read(), failure("disposed"));
});

test("a change of mode while a condition is awaited applies from the next step", async () => {
  const byMode = moduleOf((b, x) => b.mul(x, byMode.training ? 1 : 10));
  const modes = [false, true];
  const large = () => byMode.train(modes.shift()).training;
  const net = network({ ...COMPILED, large }, sequence("byMode", conditional("large", "double")));
  net.addModule("byMode", byMode);
  const trainer = new nn.Trainer(net, { loss: dotLoss, optimizer: new nn.SGD({ lr: 0 }) });
  // The first step trains `byMode` and skips "double", and the second does the opposite.
  assert.equal(await trainer.step(ones([1]), ones([1])), 1);
  assert.equal(await trainer.step(ones([1]), ones([1])), 20);
});

test("records pass through branches, loops and combiners by name", async () => {
  const swap = { build: (_, { p, q }) => ({ q: p, p: q }) };
  for (const less of [
    ({ p, q }) => p.data[0] < q.data[0],
    { build: (b, { p, q }) => b.lesser(p, q) },
  ]) {
    const net = new DynamicGraph().addFunction("swap", swap).addCondition("less", less);
    const sorted = [conditional("less", fn("swap")), loop(fn("swap"), "less")];
    net.setGraph(parallel([...sorted, sequence()]));
    const { p, q } = await net.run({ p: tensor([1]), q: tensor([2]) });
    assert.deepEqual([p, q], [tensor([2, 2, 1]), tensor([1, 1, 2])]);
  }
});

test("with compiled callbacks it is one graph, which freezes and exports with If and Loop", async () => {
  const structure = sequence(
    conditional("large", "norm", "triple"),
    loop(fn("halve"), "large", 10),
  );
  const net = network(COMPILED, structure).addModule("norm", new nn.BatchNorm(1, { eps: 0 }));
  for (const training of [true, false]) {
    const { graph } = await freeze(net.toGraph(floats("batch", 1), { training }));
    assert.deepEqual(
      graph.nodes.map(({ op }) => op).filter((op) => /^(If|Loop)$/.test(op)),
      ["If", "Loop"],
    );
    const session = await Session.create(await graph.toOnnx());
    assertClose(session.runSync({ input: tensor([[5]]) }).output.toArray(), [0.625]);
    assertClose(session.runSync({ input: tensor([[1]]) }).output.toArray(), [0.75]);
  }
  assertClose((await new nn.Sequential(net).run(tensor([[1]]))).toArray(), [0.75]);
  assert.match(told(net), /^branch:large:false module:triple iteration:large:0/);
});

test("a plain callback rules out one graph, and a plain function training", async () => {
  const net = network(PLAIN, sequence("double", conditional("large", fn("halve"))));
  assert.throws(() => net.toGraph(floats(1)), failure("unsupported", /condition "large"/));
  await assert.rejects(run(new nn.Sequential(net), 1), failure("unsupported", /"large"/));
  const trainer = new nn.Trainer(net, { loss: dotLoss, optimizer: new nn.SGD() });
  await assert.rejects(
    trainer.step(ones([1]), ones([1])),
    failure("unsupported", /function "halve"/),
  );
});

test("a malformed structure names the field at fault by its path", () => {
  const cases = [
    [{}, /^structure\.kind must be one of/],
    [sequence("double", 5), /^structure\.steps\[1\] must be a module's name/],
    [sequence({ kind: "loop", body: "double" }), /^structure\.steps\[0\]\.condition is missing/],
    [
      { kind: "sequence", step: [] },
      /^structure has an unknown field "step"; a sequence has steps/,
    ],
    [conditional("large", "double", parallel([])), /^structure\.ifFalse\.branches must be one or/],
    [loop(loop(fn(""), "large"), "large"), /^structure\.body\.body\.name must be a name/],
    [parallel([loop("double", "large", 0.5)]), /^structure\.branches\[0\]\.maxIterations must be/],
  ];
  for (const [structure, message] of cases) {
    assert.throws(() => network(PLAIN, structure), failure("invalid-argument", message));
  }
});

test("a part that cannot run is named by its path, and not by a node's number", async () => {
  const wide = parallel(["double", "triple"]);
  const uneven = (combiner) => parallel([wide, "double"], combiner);
  const cases = [
    [sequence("double", fn("x")), "structure.steps[1].name: there is no function"],
    [loop("x", "large"), "structure.body: there is no module"],
    [sequence("inner"), "structure.steps[0].graph.ifTrue: there is no module"],
    [sequence("double", uneven("add")), '"structure.steps[1].combiner"'],
    [sequence(wide, "linear"), '"structure.steps[1]"'],
    // These shapes are known only in the run.
    [loop(uneven("mean"), "large", 2), '"structure.body.combiner"'],
    [parallel([conditional("large", wide), "double"], "add"), '"structure.combiner"'],
  ];
  for (const callbacks of [PLAIN, COMPILED]) {
    for (const [structure, path] of cases) {
      const net = network(callbacks, structure)
        .addModule("linear", new nn.Linear(2, 2))
        .addModule("inner", network(callbacks, conditional("large", "x")));
      const { message } = await net.run(tensor([[2, 3]])).catch((error) => error);
      assert.ok(message.includes(path), message);
      assert.doesNotMatch(message, /_\d+"/);
    }
  }
});

test("an unknown name says its kind, and lists the known ones", async () => {
  const cases = [
    [
      conditional("large", sequence(), "x"),
      /no module named "x"; the modules are "double", "triple"/,
    ],
    [loop("double", "x"), /no condition named "x"; the conditions are "large"/],
    [fn("x"), /no function named "x"; the functions are "halve"/],
    [parallel(["double"], "x"), /the combiners are "concat", "add", "mean", "max"/],
  ];
  for (const [structure, message] of cases) {
    await assert.rejects(run(network(PLAIN, structure), 2), failure("invalid-argument", message));
  }
  const net = network(PLAIN, "self");
  assert.throws(() => net.getModule("x"), failure("invalid-argument", /"double"/));
  assert.throws(() => net.addModule("double", net), failure("invalid-argument", /replaceModule/));
  assert.throws(() => net.setGraph({ kind: "while" }), failure("invalid-argument", /"loop"/));
  assert.throws(() => net.setGraph(loop("double", "large", -1)), failure("invalid-argument", /-1/));
  const misspelt = { ...conditional("large", "double"), else: "triple" };
  assert.throws(() => net.setGraph(misspelt), failure("invalid-argument", /"else".*ifFalse/));
  assert.throws(() => net.addModule("a.0", new Scale(1)), failure("invalid-argument", /dot/));
  await assert.rejects(run(net.addModule("self", net), 1), failure("invalid-argument", /itself/));
  net.replaceModule("self", new nn.Sequential(net));
  await assert.rejects(run(net, 1), failure("invalid-argument", /itself/));
  net.addCondition("large", (x) => x).setGraph(conditional("large", "double"));
  await assert.rejects(run(net, 1), failure("invalid-argument", /true or false/));
});
