// What is done with each model, the same in Node and in a browser.

import { compareOutputs, mapValues, numbersOf, parseRecording } from "./compare.mjs";
import { generateWithDecoder } from "./decoders.mjs";
import { PIPELINES, predict } from "./pipelines.mjs";

/** Feeds every recorded input to one session. */
async function replay({ open, recording, tensors, check }) {
  const session = await open("model.onnx");
  for (const { feeds, outputs, tolerance } of recording.runs) {
    check(await session.run(tensors(feeds)), outputs, tolerance);
  }
}

/** Each output that `state` names, as the input that it becomes. */
const carry = (state, outputs) => mapValues(state, (output) => outputs[output]);

/** Joins each output's chunks, so that a silent chunk is judged on the scale of the whole stream. */
function joinChunks(chunks) {
  const joined = Object.entries(chunks[0]).map(([name, { dtype, shape }]) => {
    const data = chunks.flatMap((outputs) => [...outputs[name].data]);
    return [name, { dtype, shape: [chunks.length, ...shape], data }];
  });
  return Object.fromEntries(joined);
}

/** Runs the recorded chunks in order. `step` maps one chunk's feeds to its outputs. */
async function stream({ recording, tensors, check }, step) {
  const chunks = [];
  for (const { feeds } of recording.runs) chunks.push(await step(tensors(feeds)));
  check(joinChunks(chunks), joinChunks(recording.runs.map((run) => run.outputs)));
}

async function streamByFeeding(context) {
  const { open, recording, tensors } = context;
  const session = await open("model.onnx");
  let carried = tensors(recording.initial);
  await stream(context, async (feeds) => {
    const outputs = await session.run({ ...feeds, ...carried });
    carried = carry(recording.state, outputs);
    return outputs;
  });
}

async function streamWithState(context) {
  const { open, recording, tensors } = context;
  const session = await open("model.onnx", { state: recording.state });
  await session.reset(tensors(recording.initial));
  const outputs = Object.keys(recording.runs[0].outputs);
  await stream(context, (feeds) => session.run(feeds, { outputs }));
}

function greedyToken(logits) {
  const last = numbersOf(logits).subarray(-logits.shape.at(-1));
  return last.indexOf(last.reduce((a, b) => Math.max(a, b)));
}

/** Decodes greedily, checking each step's logits and token. `step` maps all tokens to logits. */
async function decode({ recording, check }, step) {
  const tokens = [...recording.prompt];
  for (const [index, expected] of recording.tokens.entries()) {
    const logits = await step(tokens);
    check({ logits }, { logits: recording.logits[index] }, recording.tolerance);
    const token = greedyToken(logits);
    if (token !== expected) {
      throw new Error(`token ${index} of "${recording.text}" is ${token}, not ${expected}`);
    }
    tokens.push(token);
  }
}

const row = (heddle, values) =>
  heddle.tensor(BigInt64Array.from(values, BigInt), [1, values.length]);

/** A function from all tokens so far to the feeds for those that are not yet in the cache. */
function unseenFeeds(heddle) {
  let seen = 0;
  return (tokens) => {
    const feeds = {
      input_ids: row(heddle, tokens.slice(seen)),
      position_ids: row(heddle, [...tokens.keys()].slice(seen)),
      attention_mask: row(heddle, Array(tokens.length).fill(1)),
    };
    seen = tokens.length;
    return feeds;
  };
}

async function generateByFeeding(context) {
  const { heddle, open, recording, tensors } = context;
  const session = await open("model.onnx");
  const feeds = unseenFeeds(heddle);
  let cache = tensors(recording.emptyCache);
  await decode(context, async (tokens) => {
    const outputs = await session.run({ ...feeds(tokens), ...cache });
    cache = carry(recording.state, outputs);
    return outputs.logits;
  });
}

async function generateWithState(context) {
  const session = await context.open("model.onnx", { state: context.recording.state });
  const feeds = unseenFeeds(context.heddle);
  await decode(context, async (tokens) => (await session.run(feeds(tokens))).logits);
}

/** Follows a recorded prompt and the tokens after it. `step` maps their feeds to the outputs. */
async function follow({ recording, tensors, check }, step) {
  for (const { feeds, outputs, tolerance } of recording.runs) {
    const { logits } = await step(tensors(feeds));
    check({ logits }, outputs, tolerance);
    const [token, expected] = [logits, outputs.logits].map(greedyToken);
    if (token !== expected) throw new Error(`a greedy token is ${token}, not ${expected}`);
  }
}

async function followByFeeding(context) {
  const { open, recording, tensors } = context;
  const session = await open("model.onnx");
  let cache = tensors(recording.emptyCache);
  await follow(context, async (feeds) => {
    const outputs = await session.run({ ...feeds, ...cache });
    cache = carry(recording.state, outputs);
    return outputs;
  });
}

async function followWithState(context) {
  const session = await context.open("model.onnx", { state: context.recording.state });
  await follow(context, (feeds) => session.run(feeds));
}

async function transcribe(context) {
  const { heddle, open, recording, tensors, check } = context;
  const encoder = await open("encoder.onnx");
  const encoded = await encoder.run(tensors(recording.encoder.feeds));
  check(encoded, recording.encoder.outputs);
  const decoder = await open("decoder.onnx");
  await decode(context, async (tokens) => {
    return (await decoder.run({ input_ids: row(heddle, tokens), ...encoded })).logits;
  });
}

/** Optimum's merged decoder takes empty caches and a false `use_cache_branch` at its first step. */
async function generateMerged(context, withState = false) {
  const { heddle, open, recording, tensors, check } = context;
  const feeds = tensors(recording.encoder.feeds);
  const encoded = await (await open("encoder_model.onnx")).run(feeds);
  check(encoded, recording.encoder.outputs);
  // Each model is judged on the reference's input: an int8 decoder magnifies the encoder's last bits.
  const fixed = { encoder_hidden_states: tensors(recording.encoder.outputs).last_hidden_state };
  if (feeds.attention_mask) fixed.encoder_attention_mask = feeds.attention_mask;

  const { state } = recording;
  const decoder = await open("decoder_model_merged.onnx", withState ? { state } : {});
  const cache = withState ? {} : tensors(recording.emptyCache);
  let seen = 0;
  await decode(context, async (tokens) => {
    const outputs = await decoder.run({
      input_ids: row(heddle, tokens.slice(seen)),
      use_cache_branch: heddle.tensor([seen > 0]),
      ...fixed,
      ...cache,
    });
    for (const [past, present] of Object.entries(withState ? {} : state)) {
      // Only the first step computes the keys and values of the encoder's result.
      if (seen === 0 || past.includes(".decoder.")) cache[past] = outputs[present];
    }
    seen = tokens.length;
    return outputs.logits;
  });
}

const WITH_DECODER = { "gives the same logits and tokens as a Decoder": generateWithDecoder };

const MERGED = {
  "gives the same greedy tokens from its first step": generateMerged,
  "gives the same greedy tokens with its caches as state": (each) => generateMerged(each, true),
  ...WITH_DECODER,
};

const DECODER = {
  "gives the same greedy tokens when fed its cache": generateByFeeding,
  "gives the same greedy tokens with its cache as state": generateWithState,
  ...WITH_DECODER,
};

/** For the models of onnxruntime-genai's builder, whose names end in "_genai". */
const BUILT_DECODER = {
  "gives the same logits and tokens when fed its cache": followByFeeding,
  "gives the same logits and tokens with its cache as state": followWithState,
  ...WITH_DECODER,
};

const SPECIAL = {
  ...Object.fromEntries(PIPELINES.map((name) => [name, { "matches ONNX Runtime": predict }])),
  distilgpt2: DECODER,
  smollm2_optimum: DECODER,
  smollm2_q4: DECODER,
  silero_vad: {
    "follows a stream when fed its state": streamByFeeding,
    "follows a stream with its state in the engine": streamWithState,
  },
  whisper: { "gives the same transcript": transcribe },
  whisper_merged: MERGED,
  whisper_merged_int8: MERGED,
  t5_merged: MERGED,
};

/** A model's scenarios by title. */
export function scenariosOf(model) {
  if (model.endsWith("_genai")) return BUILT_DECODER;
  return SPECIAL[model] ?? { "matches ONNX Runtime": replay };
}

/**
 * Runs one scenario, and throws if it fails.
 * `entry` is the URL of Heddle, `folder` the path or URL of the model's files, and `simd` the build
 * that must be in use. `readText` reads a file of that folder.
 */
export async function runScenario({ entry, simd, folder, model, title, device }, readText) {
  const heddle = await import(entry);
  const build = await heddle.init({ simd: simd === "baseline" ? "baseline" : "auto" });
  if (build.simd !== simd)
    throw new Error(`the ${build.simd} build is in use, not the ${simd} one`);

  const recording = parseRecording(await readText(`${folder}/recording.json`));
  const errors = [];
  const sessions = [];
  try {
    await scenariosOf(model)[title]({
      heddle,
      recording,
      tensors: (recorded) =>
        mapValues(recorded, ({ data, shape, dtype }) => heddle.tensor(data, shape, dtype)),
      check: (...args) => errors.push(compareOutputs(...args)),
      async open(file, options) {
        sessions.push(await heddle.Session.create(`${folder}/${file}`, { ...options, device }));
        return sessions.at(-1);
      },
      async openDecoder(file, encoder) {
        const { Decoder } = await import(entry.replace(/[^/]+$/, "generate/$&"));
        const options = { encoder: encoder && `${folder}/${encoder}`, device };
        sessions.push(await Decoder.create(`${folder}/${file}`, options));
        return sessions.at(-1);
      },
    });
  } finally {
    for (const session of sessions) session.dispose();
  }
  if (errors.length === 0) throw new Error("nothing was compared");
  return `off by at most ${Math.max(...errors).toExponential(1)} of the largest output`;
}
