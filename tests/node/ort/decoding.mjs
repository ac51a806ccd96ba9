// A generation loop over `heddle/ort`, written the way transformers.js writes it: each `present`
// is fed back as `past`, and nothing is read or disposed but the logits.

import { tensor } from "heddle";
import { InferenceSession, Tensor } from "heddle/ort";
import { encoderFeeds, fileOf, RECORDED } from "../generate/models.mjs";

const pastOf = (name) => name.replace("present", "past");
const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);

/** The tokens that a model has read, and its caches for them. A step never changes one. */
export class Sequence {
  constructor(session, fixed, caches, length = 0, logits = undefined) {
    Object.assign(this, { session, fixed, caches, length, logits });
  }

  /** An empty sequence of one of the recorded models, which lasts as long as the test. */
  static async open(t, name, options) {
    const session = await InferenceSession.create(fileOf(name), options);
    t.after(() => session.release());
    const sizeOf = (dim) =>
      typeof dim === "number"
        ? dim
        : ({ batch_size: 1, kv_cache_dim: 16, past_sliding_length: 10 }[dim] ?? 0);
    const caches = {};
    for (const { name, type, shape } of session.inputMetadata) {
      if (!name.startsWith("past")) continue;
      const dims = shape.map(sizeOf);
      caches[name] = new Tensor(type, Array(dims.reduce((a, b) => a * b)).fill(0), dims);
    }
    return new Sequence(session, await encode(name), caches);
  }

  with(changes) {
    return Object.assign(new Sequence(), this, changes);
  }

  /** The same with each cache replaced by what `change` gives for it. */
  map(change) {
    const entries = Object.entries(this.caches).map(([name, cache]) => [name, change(cache, name)]);
    return this.with({ caches: Object.fromEntries(entries) });
  }

  feedsFor(ids) {
    const positions = range(this.length, this.length + ids.length);
    const total = this.length + ids.length;
    const feeds = { ...this.fixed, ...this.caches };
    for (const { name, type, shape } of this.session.inputMetadata) {
      const streams = shape.length === 3 ? [positions, positions, positions] : [positions];
      const [data, dims] =
        {
          input_ids: [ids, [1, ids.length]],
          attention_mask: [Array(total).fill(1), [1, total]],
          position_ids: [streams.flat(), [3, 1, ids.length].slice(-shape.length)],
          cache_position: [positions, [ids.length]],
          num_logits_to_keep: [[1], []],
          use_cache_branch: [[this.length > 0], [1]],
        }[name] ?? [];
      if (data) feeds[name] = new Tensor(type, data, dims);
    }
    return Object.fromEntries(this.session.inputNames.map((name) => [name, feeds[name]]));
  }

  /** The sequence that these tokens make of this one. */
  async after(ids) {
    const { logits, ...outputs } = await this.session.run(this.feedsFor(ids));
    const caches = { ...this.caches };
    for (const [name, present] of Object.entries(outputs)) {
      const past =
        pastOf(name) in caches ? pastOf(name) : name.replace("present", "past_key_values");
      if (past in caches && (this.length === 0 || !name.includes("encoder")))
        caches[past] = present;
    }
    const last = logits.data.slice(-logits.dims.at(-1));
    return this.with({ caches, length: this.length + ids.length, logits: { data: widen(last) } });
  }

  /** The same, a token at a time. */
  async afterEach(ids) {
    let sequence = this;
    for (const id of ids) sequence = await sequence.after([id]);
    return sequence;
  }
}

function widen(data) {
  return data instanceof Float32Array ? data : tensor(data, [data.length], "float16").toArray();
}

/** What an encoder gives its decoder, if the model has one. */
async function encode(name) {
  if (!RECORDED[name].encode) return {};
  const feeds = {};
  for (const [input, { dtype, data, shape }] of Object.entries(encoderFeeds(name))) {
    feeds[input] = new Tensor(dtype, data, shape);
  }
  const encoder = await InferenceSession.create(fileOf(`${name}-encoder`));
  const [encoded] = Object.values(await encoder.run(feeds));
  await encoder.release();
  return { encoder_hidden_states: encoded, encoder_attention_mask: feeds.attention_mask };
}
