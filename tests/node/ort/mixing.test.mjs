// Tensors of `heddle/ort` and of other libraries in the calls of `heddle`, and the other way round.

import assert from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { GraphBuilder, Session, tensor } from "heddle";
import { Linear, mseLoss, ReLU, SGD, Trainer } from "heddle/nn";
import { InferenceSession, Tensor } from "heddle/ort";
import { root } from "../../../scripts/lib/paths.mjs";
import { failure, floats, graphOf } from "../support/helpers.mjs";

const graph = graphOf({ x: floats(1, 2) }, (b, { x }) => ({ y: b.neg(x) }));
const x = new Tensor("float32", [1, -2], [1, 2]);

const folder = mkdtempSync(join(tmpdir(), "heddle-copy-"));
after(() => rmSync(folder, { recursive: true }));
for (const path of ["package.json", "dist"]) {
  cpSync(join(root, path), join(folder, path), { recursive: true });
}
const copy = await import(pathToFileURL(join(folder, "dist/node.js")));
await copy.init({ threads: 1 });
const graphOfCopy = await copy.loadOnnx(await graph.toOnnx());

for (const worker of [false, true]) {
  describe(worker ? "a session in the worker" : "a session", async () => {
    const session = await Session.create(graph, { worker });

    it("takes a tensor of heddle/ort, one with its fields, and one of a second copy", async () => {
      const lookalike = { type: "float32", dims: [1, 2], data: Float32Array.of(1, -2) };
      for (const feed of [x, lookalike, copy.tensor([[1, -2]])]) {
        assert.deepEqual((await session.run({ x: feed })).y.toArray(), [[-1, 2]]);
      }
    });

    it("says why it cannot take a tensor", async () => {
      const disposed = new Tensor("float32", [1, 2], [1, 2]);
      disposed.dispose();
      await assert.rejects(session.run({ x: disposed }), failure("disposed", /"x".*disposed/));

      // TensorFlow.js has these fields, and reads the elements with a method.
      const Other = class Tensor {
        dtype = "float32";
        shape = [1, 2];
        async data() {}
      };
      const otherClass = failure("invalid-argument", /"x".* not another class named Tensor, from/);
      await assert.rejects(session.run({ x: new Other() }), otherClass);

      const ofCopy = await copy.Session.create(graphOfCopy);
      const { y } = await ofCopy.run({ x }, { keepOnDevice: ["y"] });
      const secondCopy = failure("invalid-argument", /named DeviceTensor.*second copy of Heddle/);
      await assert.rejects(session.run({ x: y }), secondCopy);
    });
  });
}

it("builders, modules and trainers take a tensor of heddle/ort", async () => {
  const b = new GraphBuilder();
  const sum = b.add(b.input("x", floats(1, 2)), b.constant(x));
  assert.deepEqual((await b.evaluate([sum], { x }))[0].toArray(), [[2, -4]]);
  assert.deepEqual((await new ReLU().run(x)).toArray(), [[1, 0]]);

  const trainer = new Trainer(new Linear(2, 2), { loss: mseLoss, optimizer: new SGD() });
  const own = tensor([[1, -2]]);
  const loss = await trainer.evaluate(own, own);
  assert.equal(await trainer.evaluate(x, x), loss);
  await trainer.fit(x, x, { validation: [x, x] });
  assert.ok((await trainer.step(x, x)) < loss);
});

it("an InferenceSession takes a tensor of heddle", async () => {
  const session = await InferenceSession.create(await graph.toOnnx());
  assert.deepEqual([...(await session.run({ x: tensor([[1, -2]]) })).y.data], [-1, 2]);
});

it("an object of a second copy of Heddle is refused as that", async () => {
  const secondCopy = (name) =>
    failure("invalid-argument", new RegExp(`another class named ${name}, .*second copy of Heddle`));
  const b = new GraphBuilder();
  assert.throws(() => b.relu(copy.tensor(1)), secondCopy("Tensor"));
  assert.throws(() => b.relu(new copy.GraphBuilder().constant(1)), secondCopy("Value"));
  await assert.rejects(Session.create(graphOfCopy), secondCopy("Graph"));
});
