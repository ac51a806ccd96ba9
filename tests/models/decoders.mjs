// Holds `heddle/generate` against the plain loops on ONNX Runtime that the decoders' recipes record.

import { numbersOf } from "./compare.mjs";

/** A Decoder shows float32 logits, whatever the model's are. */
const lastRow = (logits) => ({
  dtype: "float32",
  shape: logits.shape.slice(-1),
  data: numbersOf(logits).subarray(-logits.shape.at(-1)),
});

const largestAt = ({ data }) => data.indexOf(data.reduce((a, b) => Math.max(a, b)));

/** The prompt, and for each token after it, its logits and their tolerance. */
function stepsOf({ prompt, logits, logitsOneByOne = logits, runs, tolerance }) {
  if (!runs)
    return { prompt, steps: logitsOneByOne.map((all) => ({ logits: lastRow(all), tolerance })) };
  return {
    prompt: Array.from(runs[0].feeds.input_ids.data, Number),
    steps: runs.map(({ outputs, tolerance }) => ({ logits: lastRow(outputs.logits), tolerance })),
  };
}

/** Generates twice: looking at each token's logits, and then as a retry that does not. */
export async function generateWithDecoder({ openDecoder, recording, tensors, check }) {
  const decoder = await (recording.encoder
    ? openDecoder("decoder_model_merged.onnx", "encoder_model.onnx")
    : openDecoder("model.onnx"));
  const encode = recording.encoder && tensors(recording.encoder.feeds);
  const { prompt, steps } = stepsOf(recording);
  const expected = steps.map(({ logits }) => largestAt(logits));

  function compare(data, ids) {
    const { logits, tolerance } = steps[ids.length - prompt.length];
    check({ logits: { dtype: "float32", shape: [data.length], data } }, { logits }, tolerance);
  }
  for (const process of [compare, undefined]) {
    const tokens = [];
    const options = { maxTokens: steps.length, encode, process };
    for await (const token of decoder.generate(prompt, options)) tokens.push(token);
    if (`${tokens}` !== `${expected}`) throw new Error(`the tokens are ${tokens}, not ${expected}`);
  }
}
