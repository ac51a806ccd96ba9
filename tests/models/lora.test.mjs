// LoRA on the packed package: against PEFT step by step, and on a real model of 4-bit weights.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { compareOutputs } from "./compare.mjs";

const { entry, modelsFolder, python } = JSON.parse(process.env.HEDDLE_MODEL_TESTS);
const { freeze, loadOnnx, memory, tensor } = await import(pathToFileURL(entry));
const nn = await import(new URL("nn/node.js", pathToFileURL(entry)));
const { Decoder } = await import(new URL("generate/node.js", pathToFileURL(entry)));

const folder = mkdtempSync(join(tmpdir(), "heddle-lora-"));
after(() => rmSync(folder, { recursive: true }));

const int64 = (rows) => tensor(rows.map((row) => row.map(BigInt)));

/** The feeds and labels that teach each next token of these sequences. */
function batchOf(graph, sequences) {
  const ids = sequences.map((tokens) => tokens.slice(0, -1));
  const x = { input_ids: int64(ids), attention_mask: int64(ids.map((row) => row.map(() => 1))) };
  if (graph.inputs.some(({ name }) => name === "position_ids")) {
    x.position_ids = int64(ids.map((row) => [...row.keys()]));
  }
  return [x, int64(sequences.map((tokens) => tokens.slice(1)))];
}

function trainerOf(model, lr, loss = nn.crossEntropy) {
  return new nn.Trainer(model, {
    loss: (b, { logits }, y) => loss(b, b.transpose(logits, { permutation: [0, 2, 1] }), y),
    optimizer: new nn.AdamW({ lr }),
  });
}

test("the 4-bit SmolLM2 trains in a heap under 420 MB", async (t) => {
  const graph = await loadOnnx(join(modelsFolder, "smollm2_genai", "model.onnx"));
  const trainer = trainerOf(new nn.OnnxModule(graph, { lora: { rank: 8 } }), 1e-3);
  const batch = batchOf(graph, [Array.from({ length: 33 }, (_, i) => 100 + 7 * i)]);
  const [first, second] = [await trainer.step(...batch), await trainer.step(...batch)];
  assert.ok(second < first);
  const { heapBytes } = memory();
  t.diagnostic(`the heap is ${(heapBytes / 1e6).toFixed(0)} MB`);
  assert.ok(heapBytes < 420e6);
  // 2.2 million numbers in the adapters, and none of the model's.
  assert.ok((await trainer.module.save()).length < 9e6);
});

describe("from the same adapters, 20 steps follow PEFT", () => {
  const script = fileURLToPath(new URL("training/record_lora.py", import.meta.url));
  execFileSync(python, ["-B", "-W", "ignore", script], { cwd: folder, stdio: "pipe" });
  const recordings = JSON.parse(readFileSync(join(folder, "recordings.json"), "utf8"));
  const weight = Array.from({ length: 96 }, (_, i) => 1 + (i % 3));
  const settings = {
    plain: {},
    weighted: {
      loss: nn.crossEntropy.with({ weight, labelSmoothing: 0.1, ignoreIndex: 7 }),
      schedule: nn.warmupCosine({ lr: 1e-2, warmup: 3, steps: 20 }),
      accumulate: 2,
    },
  };

  for (const [title, { loss, ...options }] of Object.entries(settings)) {
    test(title, async (t) => {
      const { adapters, steps } = recordings[title];
      const graph = await loadOnnx(join(folder, "model.onnx"));
      const model = new nn.OnnxModule(graph, { lora: { rank: 4, alpha: 8 } });
      assert.equal(model.parameters().size, Object.keys(adapters).length);
      for (const [name, variable] of model.parameters()) {
        const [, matrix, part] = /(.*)\.(lora_.)$/.exec(name);
        const layer = graph.value(matrix).consumers[0].split("/").slice(1, -1).join(".");
        variable.write(tensor(adapters[`${layer}.${part}`]));
      }

      // PEFT takes each step's four sequences at once.
      const batches = () =>
        steps
          .flatMap(({ tokens }) =>
            options.accumulate ? [tokens.slice(0, 1), tokens.slice(1)] : [tokens],
          )
          .map((sequences) => batchOf(graph, sequences));
      const errors = [];
      const onProgress = ({ step, loss }) => errors.push(Math.abs(loss - steps[step - 1].loss));
      await trainerOf(model, 1e-2, loss).fit(batches, { ...options, onProgress });
      t.diagnostic(`the losses differ by at most ${Math.max(...errors).toExponential(1)}`);
      assert.equal(errors.length, 20);
      assert.ok(Math.max(...errors) < 1e-3, String(errors));

      const [tokens] = steps[0].tokens;
      const { logits } = await model.run(batchOf(graph, [tokens])[0]);
      const [frozen, base] = [await freeze(model.toGraph()), await freeze(graph)];
      assert.equal(frozen.graph.nodeCount, base.graph.nodeCount);
      for (const adapted of [model.toGraph(), frozen.graph]) {
        const next = await (await Decoder.create(adapted)).logits(tokens.slice(0, -1));
        compareOutputs({ next }, { next: tensor(logits.toArray()[0].at(-1)) });
      }
    });
  }
});
