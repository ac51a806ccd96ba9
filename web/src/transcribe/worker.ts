// Transcribes a recording, a span at a time.

import type { Tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { logMel } from "heddle/media";
import { modelSlot } from "../shared/models/slot.ts";
import { paced, textOf } from "../shared/models/text.ts";
import { serve } from "../shared/serve.ts";
import { isSteady, nextSpan, SAMPLE_RATE } from "./spans.ts";
import { keepForm, largest, logSumExp, phrasesOf, settle } from "./timestamps.ts";
import { readWhisper, type Whisper } from "./whisper.ts";

/** A phrase of a transcript, and the second at which it begins. */
export interface Line {
  start: number;
  text: string;
}

/** A transcript so far. */
export interface Transcript {
  lines: Line[];
  /** The code of the language, once speech has been heard. */
  language: string | undefined;
  /** The seconds of the recording that are done. */
  done: number;
  /** The time that this took. */
  ms: number;
  tokensPerSecond: number | undefined;
}

/** Above this chance that a span has no speech, its words count only if the model is sure of them. */
const DOUBT = 0.5;

/** The mean logarithm of the words' probabilities, above which the model is sure. */
const SURE = -0.7;

const slot = modelSlot(async (files, device) => {
  const whisper = await readWhisper(files);
  // #region
  const { model, encoder, options } = files;
  const decoder = await Decoder.create(model, { ...options, encoder: encoder!, device });
  // #endregion
  return { decoder, whisper, facts: { languages: [...whisper.languages.keys()] } };
});

/** What the logits after the first token say of a span. */
function firstImpression({ languages, noSpeech }: Whisper, scores: Tensor) {
  const logits = scores.as("float32").data;
  const [likeliest] = [...languages].sort(([, a], [, b]) => logits[b]! - logits[a]!);
  const isDoubtful = Math.exp(logits[noSpeech]! - logSumExp(logits)) > DOUBT;
  return { spoken: likeliest?.[0] ?? "en", isDoubtful };
}

/** The tokens of one span, and its language. There are none if it has no speech. */
async function hear(
  { decoder, whisper }: ReturnType<typeof slot.get>,
  sound: Float32Array,
  chosen: string | undefined,
  onToken: (written: number[]) => Promise<void>,
  signal: AbortSignal,
) {
  const { mels, seconds, vocabulary, bias, maxTokens } = whisper;
  const written: number[] = [];
  const certainties: number[] = [];
  function process(logits: Float32Array) {
    keepForm(logits, written, vocabulary);
    if (isDoubtful) certainties.push(largest(logits) - logSumExp(logits));
  }

  // #region
  // The encoder runs once for both calls, since they have the same feeds.
  const encode = { input_features: await logMel(sound, { mels, seconds }) };
  const scores = await decoder.logits([whisper.start], { encode, signal });
  const { spoken, isDoubtful } = firstImpression(whisper, scores);

  const prompt = whisper.promptFor(chosen ?? spoken);
  const options = { encode, stop: [vocabulary.end], bias, process, maxTokens, signal };
  for await (const token of decoder.generate(prompt, options)) {
    written.push(token);
    if (!isDoubtful) await onToken(written);
  }
  // #endregion

  const ofWords = certainties.filter((_, at) => written[at]! < vocabulary.end);
  const isSure = ofWords.reduce((sum, each) => sum + each, 0) > SURE * ofWords.length;
  return isDoubtful && !isSure ? { written: [] } : { written, language: chosen ?? spoken };
}

/** Without a `chosen` language, that of the first speech is taken for the whole recording. */
async function transcribe(
  samples: Float32Array,
  chosen: string | undefined,
  onTranscript: (transcript: Transcript) => void,
  signal: AbortSignal,
): Promise<Transcript> {
  const model = slot.get();
  const { tokenizer, vocabulary, seconds } = model.whisper;
  const show = paced(onTranscript);
  const began = performance.now();
  const lines: Line[] = [];
  let [language, position, tokens, decodeMs, lastMs] = [chosen, 0, 0, 0, 0];

  const linesOf = (written: number[]) =>
    phrasesOf(written, vocabulary).map(({ start, words }) => ({
      start: position / SAMPLE_RATE + start,
      text: textOf(tokenizer, words).trim(),
    }));
  const transcriptWith = (growing: Line[]): Transcript => ({
    lines: [...lines, ...growing].filter(({ text }) => text),
    language,
    done: growing.at(-1)?.start ?? position / SAMPLE_RATE,
    ms: performance.now() - began,
    tokensPerSecond: decodeMs > 0 ? (1000 * tokens) / decodeMs : undefined,
  });
  function onToken(written: number[]) {
    // A span's first token mostly takes the time of its prompt, so it does not count.
    const now = written.length > 1 ? model.decoder.stats.decodeMs : 0;
    if (written.length > 1) [tokens, decodeMs] = [tokens + 1, decodeMs + now - lastMs];
    lastMs = now;
    return show(transcriptWith(linesOf(written)));
  }

  for (;;) {
    const span = nextSpan(samples, position, seconds * SAMPLE_RATE);
    if (!span) break;
    if (isSteady(samples, span)) {
      position = span.end;
      continue;
    }
    position = span.start;
    const heard = await hear(
      model,
      samples.subarray(position, span.end),
      language,
      onToken,
      signal,
    );
    const { kept, resumeAt = seconds } = settle(heard.written, vocabulary);
    lines.push(...linesOf(kept));
    // At least a second is gained, whatever times the model has written.
    position = Math.min(span.end, position + Math.round(Math.max(1, resumeAt) * SAMPLE_RATE));
    language ??= heard.language;
    await show(transcriptWith([]));
  }
  position = samples.length;
  return transcriptWith([]);
}

const api = serve({ load: slot.load, transcribe });

/** What the page can call. */
export type Api = typeof api;
