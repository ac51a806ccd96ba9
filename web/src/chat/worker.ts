// Answers a conversation, a token at a time.

import { Decoder, type DecoderStats } from "heddle/generate";
import { modelSlot } from "../shared/models/slot.ts";
import { paced, textOf } from "../shared/models/text.ts";
import { serve } from "../shared/serve.ts";
import { Prompter, type Turn } from "./prompt.ts";

/** What to answer. */
export interface Question {
  /** They end with the visitor's. */
  turns: Turn[];
  /** What has been written of the answer already. */
  opening: string;
  /** A first answer takes the likeliest tokens. A retry draws them, so that it differs. */
  isRetry: boolean;
}

/** An answer so far. */
export interface Answer {
  text: string;
  /** How many of the oldest turns did not fit in the context. */
  forgotten: number;
  stats: DecoderStats;
  /** Whether the model has ended it. */
  isWhole: boolean;
}

const slot = modelSlot(async (files, device) => {
  const prompter = await Prompter.read(files);
  // #region
  const decoder = await Decoder.create(files.model, {
    ...files.options,
    device,
    precision: "fast",
  });
  // #endregion
  return { decoder, prompter, facts: { context: prompter.context } };
});

async function answer(
  { turns, opening, isRetry }: Question,
  onAnswer: (answer: Answer) => void,
  signal: AbortSignal,
): Promise<Answer> {
  const { decoder, prompter } = slot.get();
  const { tokenizer, stop, answerTokens: maxTokens } = prompter;
  const { ids, first: forgotten } = prompter.fit(turns, opening);
  const show = paced(onAnswer);
  const answerOf = (tokens: number[], isWhole = false): Answer => {
    // Some tokenizers drop the space before a first token, so an opening lends its last one.
    const lead = opening ? ids.slice(-1) : [];
    const text = textOf(tokenizer, [...lead, ...tokens]);
    const added = text.slice(textOf(tokenizer, [...lead]).length).replace(/^\uFFFD+/, "");
    return { text: opening + added, forgotten, stats: decoder.stats, isWhole };
  };

  // #region
  // `ids` is the whole conversation. After an edit or a retry, the decoder reads only what differs.
  const sampling = { temperature: isRetry ? 0.7 : 0, topP: 0.9, repetitionPenalty: 1.05 };
  const tokens: number[] = [];
  for await (const token of decoder.generate(ids, { ...sampling, stop, maxTokens, signal })) {
    tokens.push(token);
    await show(answerOf(tokens));
  }
  // #endregion
  return answerOf(tokens, tokens.length < maxTokens);
}

const api = serve({ load: slot.load, answer });

/** What the page can call. */
export type Api = typeof api;
