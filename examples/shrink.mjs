// Shrinks a language model, and prints what it lost: `node examples/shrink.mjs model.onnx text.txt`.
// The model's folder also has to hold its tokenizer.json and tokenizer_config.json. The text should
// be like what the model will read, and some 20 KB long. Its start is held out, to judge on.

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { loadOnnx, quantize, tensor } from "heddle";
import { Decoder } from "heddle/generate";

const TOKENS_PER_FEED = 256;
const MOST_FEEDS = 16;
const JUDGED_TOKENS = 128;

const [model, textFile] = process.argv.slice(2);
if (!model || !textFile) throw new Error("Usage: node examples/shrink.mjs model.onnx text.txt");

/** @param {string} name */
const read = (name) => JSON.parse(readFileSync(join(dirname(model), name), "utf8"));
const tokenizer = new Tokenizer(read("tokenizer.json"), read("tokenizer_config.json"));
/** @type {number[]} */
const ids = tokenizer.encode(readFileSync(textFile, "utf8")).ids;
const original = await loadOnnx(model);

/** Pieces of the text after the part that is held out. The caches need not be fed. */
function* calibration() {
  /** @param {number[]} values */
  const row = (values) => tensor(values, [1, values.length], "int64");
  const hasPositions = original.inputs.some(({ name }) => name === "position_ids");
  const end = Math.min(ids.length, JUDGED_TOKENS + MOST_FEEDS * TOKENS_PER_FEED);
  for (let start = JUDGED_TOKENS; start < end; start += TOKENS_PER_FEED) {
    const piece = ids.slice(start, start + TOKENS_PER_FEED);
    yield {
      input_ids: row(piece),
      attention_mask: row(piece.map(() => 1)),
      ...(hasPositions && { position_ids: row(piece.map((_, i) => i)) }),
    };
  }
}

/**
 * After each token that is held out, the logarithms of the next one's probabilities.
 * @param {import("heddle").Graph} graph
 */
async function predictionsOf(graph) {
  const decoder = await Decoder.create(graph);
  const predictions = [];
  for (let length = 1; length <= JUDGED_TOKENS; length++) {
    const logits = /** @type {Float32Array} */ ((await decoder.logits(ids.slice(0, length))).data);
    const peak = logits.reduce((a, b) => Math.max(a, b));
    const total = peak + Math.log(logits.reduce((sum, x) => sum + Math.exp(x - peak), 0));
    predictions.push(Float64Array.from(logits, (x) => x - total));
  }
  decoder.dispose();
  return predictions;
}

const expected = await predictionsOf(original);
for (const to of /** @type {const} */ (["float16", "int8", "int4"])) {
  // Float16 and int8 lose little without calibration.
  const { graph, stats } = await quantize(original, {
    to,
    ...(to === "int4" && { calibration: calibration() }),
  });
  let divergence = 0;
  for (const [position, actual] of (await predictionsOf(graph)).entries()) {
    expected[position]?.forEach((p, token) => {
      divergence += (Math.exp(p) * (p - Number(actual[token]))) / JUDGED_TOKENS;
    });
  }
  const sizes = [stats.bytesBefore, stats.bytesAfter].map((bytes) => (bytes / 1e6).toFixed(1));
  console.log(
    `${to.padEnd(8)} ${sizes.join(" -> ")} MB  ${divergence.toPrecision(2)} nats a token`,
  );
  for (const { name, reason } of stats.skipped) console.log(`  Skipped ${name}: ${reason}`);
  if (to === "int4") {
    const file = `${model.replace(/\.onnx$/, "")}-int4.onnx`;
    writeFileSync(file, await graph.toOnnx());
    console.log(`Wrote ${file}`);
  }
  graph.dispose();
}
