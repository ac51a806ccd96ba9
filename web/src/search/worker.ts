// Ranks passages by how near their embeddings are to that of a query.

import { Tokenizer } from "@huggingface/tokenizers";
import { type LoadProgress, ones, Session, tensor, zeros } from "heddle";
import type { Stage } from "../shared/controls.tsx";
import { bytes, count } from "../shared/format.ts";
import { type Device, serve } from "../shared/serve.ts";
import { isCached, MODELS, withFile } from "./hub.ts";

/** A passage, and the cosine of its embedding with the query's. */
interface Match {
  text: string;
  score: number;
}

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

async function load(device: Device, report: (stage: Stage) => void, signal: AbortSignal) {
  const { path } = MODELS[device];
  const verb = (await isCached(path)) ? "Reading" : "Downloading";
  report({ label: `${verb} the model` });
  const onProgress = ({ loaded, total }: LoadProgress) =>
    report({
      label: `${verb} the model: ${bytes(loaded)}`,
      fraction: total ? loaded / total : undefined,
    });

  const tokenizer = await withFile("tokenizer.json", signal, async (response) => {
    return new Tokenizer(await response.json(), {});
  });
  const session = await withFile(path, signal, async (response) => {
    // #region
    const session = await Session.create(response, { device, onProgress, signal });
    // #endregion
    return session;
  });
  return { device, tokenizer, session, known: new Map() };
}

/** The mean of the tokens' vectors, scaled to a length of 1. */
function pool(vectors: number[][]): Float32Array {
  const sum = Float32Array.from(vectors[0]!, (_, i) => vectors.reduce((s, row) => s + row[i]!, 0));
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

function dot(a: Float32Array, b: Float32Array): number {
  return a.reduce((sum, value, i) => sum + value * b[i]!, 0);
}

// #region
async function embed({ tokenizer, session }: Encoder, text: string, signal: AbortSignal) {
  const { ids } = tokenizer.encode(text);
  if (ids.length > MOST_TOKENS) ids.splice(MOST_TOKENS - 1, ids.length - MOST_TOKENS);
  const shape = [1, ids.length];
  const feeds = {
    input_ids: tensor(ids, shape, "int64"),
    attention_mask: ones(shape, "int64"),
    token_type_ids: zeros(shape, "int64"),
  };
  const { last_hidden_state } = await session.run(feeds, { signal });
  return pool((last_hidden_state!.toArray() as number[][][])[0]!);
}
// #endregion

const segmenter = new Intl.Segmenter("en", { granularity: "sentence" });

/** The sentences of a text. A line break ends one too. */
function passagesOf(text: string): Set<string> {
  const sentences = Array.from(segmenter.segment(text), ({ segment }) => segment.trim());
  return new Set(sentences.filter(Boolean));
}

async function search(
  query: string,
  corpus: string,
  device: Device,
  report: (stage: Stage) => void,
  signal: AbortSignal,
) {
  if (encoder?.device !== device) {
    const loaded = await load(device, report, signal);
    encoder?.session.dispose();
    encoder = loaded;
  }
  const current = encoder;
  const { known } = current;
  const wanted = passagesOf(corpus);
  for (const text of known.keys()) if (!wanted.has(text)) known.delete(text);
  for (const text of wanted) {
    if (known.has(text)) continue;
    const label = `Reading passage ${count(known.size + 1)} of ${count(wanted.size)}`;
    report({ label, fraction: known.size / wanted.size });
    known.set(text, await embed(current, text, signal));
  }

  const start = performance.now();
  const target = await embed(current, query, signal);
  const matches = Array.from(
    wanted,
    (text): Match => ({ text, score: dot(known.get(text)!, target) }),
  );
  matches.sort((a, b) => b.score - a.score);
  return {
    matches: matches.slice(0, MOST_MATCHES),
    passages: wanted.size,
    ms: performance.now() - start,
  };
}

/** The best matches among so many passages. */
export type Ranking = Awaited<ReturnType<typeof search>>;

const api = serve({ search });

/** What the page can call. */
export type Api = typeof api;
