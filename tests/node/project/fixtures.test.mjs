// What earlier releases wrote still opens, and means what it did. See tests/fixtures/README.md.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { Session, tensor, VariableStore, zeros } from "heddle";
import { examples, newTrainer, schedule } from "../../fixtures/subjects.mjs";
import { failure } from "../support/helpers.mjs";
import { assertClose, read } from "../support/nn.mjs";

const fixtures = new URL("../../fixtures/", import.meta.url);
const fixture = (version, name) => readFileSync(new URL(`${version}/${name}`, fixtures));

for (const version of readdirSync(fixtures).filter((name) => /^\d/.test(name))) {
  describe(`the files of ${version}`, () => {
    const expected = JSON.parse(fixture(version, "expected.json"));

    for (const name of ["model", "quantized"].filter((kind) => kind in expected)) {
      test(`${name}.onnx gives what it does in ONNX Runtime`, async () => {
        const session = await Session.create(fixture(version, `${name}.onnx`));
        for (const { input, output } of expected[name]) {
          assertClose((await session.run({ input: tensor(input) })).output.toArray(), output);
        }
      });
    }

    test("the store holds what Python reads in it", async () => {
      const store = new VariableStore();
      const entries = Object.entries(expected.store);
      for (const [name, { dtype, shape }] of entries) store.create(name, zeros(shape, dtype));
      await store.load(fixture(version, "store.safetensors"));
      for (const [name, { dtype, values }] of entries) {
        const found = [await read(store.get(name))].flat(Infinity);
        assert.deepEqual(found, dtype === "int64" ? values.map(BigInt) : values, name);
      }
    });

    test("training goes on from the checkpoint as it does in PyTorch", async () => {
      const { steps, weights, logits } = expected.checkpoint;
      const trainer = newTrainer();
      await trainer.load(fixture(version, "checkpoint.safetensors"));
      const taken = [];
      await trainer.fit(...examples, { ...schedule, onProgress: (step) => taken.push(step) });

      const numbers = (list) => list.map(({ epoch, step, loss }) => [epoch, step, loss]);
      assertClose(numbers(taken), numbers(steps));
      const parameters = trainer.module.parameters();
      for (const name in weights) assertClose(await read(parameters.get(name)), weights[name]);
      assertClose((await trainer.module.run(examples[0])).toArray(), logits);
    });
  });
}

test("a checkpoint of a later format is refused, and its weights still load", async () => {
  const original = fixture("0.1.0", "checkpoint.safetensors");
  const withVersion = (digit) =>
    Buffer.from(original.toString("latin1").replace('"version":1', `"version":${digit}`), "latin1");
  const [trainer, reference] = [newTrainer(), newTrainer()];
  const before = await trainer.save();
  await assert.rejects(trainer.load(withVersion(9)), failure("unsupported", /format version 9/));
  await assert.rejects(trainer.load(withVersion(0)), failure("invalid-model", /damaged/));
  assert.deepEqual(await trainer.save(), before);

  await trainer.module.load(withVersion(9));
  await reference.load(original);
  assert.deepEqual(await trainer.module.save(), await reference.module.save());
});
