// Turning a model's tokens into text as they arrive.

import { Tokenizer } from "@huggingface/tokenizers";
import type { ModelFiles } from "./files.ts";

/** The model's tokenizer. */
export function readTokenizer(files: ModelFiles, config: object = {}): Promise<Tokenizer> {
  return files.read("tokenizer.json", (text) => new Tokenizer(JSON.parse(text), config));
}

/** One of the model's JSON files, which is empty if the model has none of that name. */
export async function readSettings<T>(files: ModelFiles, name: string): Promise<Partial<T>> {
  return files.has(name) ? files.read(name, (text) => ({ ...JSON.parse(text) })) : {};
}

/** The text of some tokens. A last character whose bytes have not all arrived is left out. */
export function textOf(tokenizer: Tokenizer, tokens: number[]): string {
  if (tokens.length === 0) return "";
  const options = { skip_special_tokens: true, clean_up_tokenization_spaces: false };
  return tokenizer.decode(tokens, options).replace(/\uFFFD+$/, "");
}

/**
 * Lets a worker go on while the page shows its last update, but never run further ahead than that.
 * So updates do not pile up on a slow device, and Stop is heard at once.
 */
export function paced<Update>(show: (update: Update) => unknown) {
  let shown: unknown;
  return async (update: Update) => {
    await shown;
    shown = show(update);
  };
}
