// A Whisper's settings and special tokens, from its files.

import type { ModelFiles } from "../shared/models/files.ts";
import { readSettings, readTokenizer } from "../shared/models/text.ts";
import { TICKS } from "./timestamps.ts";

interface Config {
  model_type: string;
  num_mel_bins: number;
  max_source_positions: number;
  max_target_positions: number;
}

interface GenerationConfig {
  is_multilingual: boolean;
  lang_to_id: Record<string, number>;
  suppress_tokens: number[];
}

/** All that is needed of a Whisper but its weights. */
export type Whisper = Awaited<ReturnType<typeof readWhisper>>;

/** Reads them, and refuses a model of another kind. */
export async function readWhisper(files: ModelFiles) {
  const config = await readSettings<Config>(files, "config.json");
  if (config.model_type !== "whisper") throw new Error("its config.json is not that of a Whisper");
  const generation = await readSettings<GenerationConfig>(files, "generation_config.json");
  const tokenizer = await readTokenizer(files);
  function idOf(...names: string[]): number {
    const [id] = names.flatMap((name) => tokenizer.token_to_id(`<|${name}|>`) ?? []);
    if (id === undefined) throw new Error(`its tokenizer has no token <|${names[0]}|>`);
    return id;
  }

  const [start, transcribe] = [idOf("startoftranscript"), idOf("transcribe")];
  const known = generation.is_multilingual === false ? {} : (generation.lang_to_id ?? {});
  /** The tokens of languages, by their codes. A model that knows only English has none. */
  const languages = new Map(Object.entries(known).map(([token, id]) => [token.slice(2, -2), id]));
  return {
    tokenizer,
    languages,
    start,
    noSpeech: idOf("nospeech", "nocaptions"),
    vocabulary: { end: idOf("endoftext"), zero: idOf("notimestamps") + 1 },
    promptFor: (language: string) =>
      languages.size > 0 ? [start, languages.get(language)!, transcribe] : [start],
    /** Forbids symbols that are never spoken, such as the brackets of "[Music]". */
    bias: Object.fromEntries((generation.suppress_tokens ?? []).map((id) => [id, -Infinity])),
    mels: config.num_mel_bins ?? 80,
    seconds: (config.max_source_positions ?? 1500) / TICKS,
    /** As in OpenAI's decoder, a span gets half of the model's positions. */
    maxTokens: (config.max_target_positions ?? 448) >> 1,
  };
}
