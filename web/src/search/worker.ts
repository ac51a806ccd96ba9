// Ranks passages by how near their embeddings are to that of a query.

import type { Tokenizer } from "@huggingface/tokenizers";
import { Session, tensor, zeros } from "heddle";
import type { Stage } from "../shared/controls.tsx";
import { count } from "../shared/format.ts";
import { withFiles } from "../shared/models/files.ts";
import { readTokenizer } from "../shared/models/text.ts";
import { type Device, serve } from "../shared/serve.ts";
import { batchesOf } from "./batches.ts";
import { MINILM } from "./model.ts";
import { passagesOf } from "./passages.ts";

interface Encoder {
  device: Device;
  tokenizer: Tokenizer;
  session: Session;
  /** The embeddings of the last search's passages. */
  known: Map<string, Float32Array>;
}

/** The model was trained on no more. */
const MOST_TOKENS = 256;
const MOST_MATCHES = 7;

let encoder: Encoder | undefined;

async function encoderOn(device: Device, report: (stage: Stage) => void, signal: AbortSignal) {
  if (encoder?.device === device) return encoder;
  const loaded = await withFiles(MINILM, report, signal, async (files) => {
    const tokenizer = await readTokenizer(files);
    // #region
    // The options have `cache`, which keeps the model for the next visit.
    const session = await Session.create(files.model, { ...files.options, device });
    // #endregion
    return { device, tokenizer, session, known: new Map() };
  });
  if (signal.aborted) loaded.session.dispose();
  signal.throwIfAborted();
  encoder?.session.dispose();
  encoder = loaded;
  return encoder;
}

/** A text's tokens. One that is too long keeps its start, and the token that marks its end. */
function tokensOf({ tokenizer }: Encoder, text: string): number[] {
  const { ids } = tokenizer.encode(text);
  return ids.length > MOST_TOKENS ? [...ids.slice(0, MOST_TOKENS - 1), ids.at(-1)!] : ids;
}

/** The mean of some vectors that lie end to end, scaled to a length of 1. */
function pool(vectors: Float32Array, size: number): Float32Array {
  const sum = new Float32Array(size);
  for (let i = 0; i < vectors.length; i++) sum[i % size]! += vectors[i]!;
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

function dot(a: Float32Array, b: Float32Array): number {
  return a.reduce((sum, value, i) => sum + value * b[i]!, 0);
}

// #region
async function embed({ session }: Encoder, batch: number[][], signal: AbortSignal) {
  const longest = Math.max(...batch.map((ids) => ids.length));
  const shape = [batch.length, longest];
  const pad = (row: number[]) => Array.from({ length: longest }, (_, i) => row[i] ?? 0);
  const feeds = {
    input_ids: tensor(batch.flatMap(pad), shape, "int64"),
    attention_mask: tensor(
      batch.flatMap((ids) => pad(ids.map(() => 1))),
      shape,
      "int64",
    ),
    token_type_ids: zeros(shape, "int64"),
  };
  const { last_hidden_state } = await session.run(feeds, { signal });
  const { data } = last_hidden_state!.as("float32");
  const size = data.length / (batch.length * longest);
  return batch.map((ids, row) => {
    const start = row * longest * size;
    return pool(data.subarray(start, start + ids.length * size), size);
  });
}
// #endregion

/** Embeds the passages that are new since the last search, and forgets those that are gone. */
async function read(
  encoder: Encoder,
  wanted: Set<string>,
  report: (stage: Stage) => void,
  signal: AbortSignal,
) {
  const { known } = encoder;
  for (const text of known.keys()) if (!wanted.has(text)) known.delete(text);
  const fresh = [...wanted].filter((text) => !known.has(text));
  for (const batch of batchesOf(fresh.map((text) => ({ text, ids: tokensOf(encoder, text) })))) {
    const label = `Reading passage ${count(known.size + 1)} of ${count(wanted.size)}`;
    report({ label, fraction: known.size / wanted.size });
    const vectors = await embed(
      encoder,
      batch.map(({ ids }) => ids),
      signal,
    );
    signal.throwIfAborted();
    for (const [row, { text }] of batch.entries()) known.set(text, vectors[row]!);
  }
}

async function search(
  query: string,
  corpus: string,
  device: Device,
  report: (stage: Stage) => void,
  signal: AbortSignal,
) {
  const encoder = await encoderOn(device, report, signal);
  const start = performance.now();
  const wanted = passagesOf(corpus);
  await read(encoder, wanted, report, signal);
  const [target] = await embed(encoder, [tokensOf(encoder, query)], signal);
  signal.throwIfAborted();
  const matches = Array.from(wanted, (text) => ({
    text,
    score: dot(encoder.known.get(text)!, target!),
  }));
  matches.sort((a, b) => b.score - a.score);
  return {
    matches: matches.slice(0, MOST_MATCHES),
    passages: wanted.size,
    ms: performance.now() - start,
  };
}

/** The best matches among so many passages. A score is the cosine of two embeddings. */
export type Ranking = Awaited<ReturnType<typeof search>>;

const api = serve({ search });

/** What the page can call. */
export type Api = typeof api;
