// A step that trains all of a text encoder's weights, against inference on the same batch.

const TEXTS = 16;
const TOKENS = 128;
/** A step takes seconds, so there are few. */
const ROUNDS = 3;

/**
 * Each round's milliseconds, on one thread.
 * @param {string} entry
 * @param {string} file
 */
export async function timeFineTuning(entry, file) {
  /** @type {typeof import("heddle")} */
  const { init, loadOnnx, Session, tensor } = await import(entry);
  /** @type {typeof import("heddle/nn")} */
  const nn = await import(new URL("nn/index.js", entry).href);
  await init({ threads: 1 });

  const batchOf = (/** @type {(index: number) => number} */ element) =>
    tensor(
      BigInt64Array.from({ length: TEXTS * TOKENS }, (_, i) => BigInt(element(i))),
      [TEXTS, TOKENS],
    );
  const feeds = {
    input_ids: batchOf((i) => 1000 + ((i * 7919) % 20000)),
    attention_mask: batchOf(() => 1),
    token_type_ids: batchOf(() => 0),
  };
  // Each text is a class of its own, and its mean state holds the logits.
  const labels = tensor(Int32Array.from({ length: TEXTS }, (_, i) => i));

  const session = await Session.create(file);
  const encoder = new nn.OnnxModule(await loadOnnx(file), {
    trainable: (_, { shape }) => shape.length > 0,
  });
  const trainer = new nn.Trainer(encoder, {
    loss: (b, states, classes) => nn.crossEntropy(b, b.reduceMean(states, { axes: [1] }), classes),
    optimizer: new nn.Adam({ lr: 1e-4 }),
  });

  await session.run(feeds);
  const firstLoss = await trainer.step(feeds, labels);
  let loss = firstLoss;
  const runs = [];
  const steps = [];
  for (let round = 0; round < ROUNDS; round++) {
    const began = performance.now();
    await session.run(feeds);
    const between = performance.now();
    loss = await trainer.step(feeds, labels);
    runs.push(between - began);
    steps.push(performance.now() - between);
  }
  if (!(loss < firstLoss)) throw new Error(`the loss goes from ${firstLoss} to ${loss}`);
  return { runs, steps };
}
