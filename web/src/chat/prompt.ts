// Turns a conversation into the tokens that a model was trained to answer.

import { Template } from "@huggingface/jinja";
import type { Tokenizer } from "@huggingface/tokenizers";
import { count } from "../shared/format.ts";
import type { ModelFiles } from "../shared/models/files.ts";
import { readSettings, readTokenizer } from "../shared/models/text.ts";

/** A message, as chat templates take it. */
export interface Turn {
  role: "user" | "assistant";
  content: string;
}

interface TokenizerConfig {
  chat_template: string | { name: string; template: string }[];
  eos_token: string | { content: string };
}

/** What config.json, generation_config.json or the `model` of genai_config.json may say. */
interface ModelConfig {
  eos_token_id: number | number[];
  max_position_embeddings: number;
  n_positions: number;
  context_length: number;
}

/** A longer conversation would fill a phone's memory: SmolLM2's caches take 189 MB at this length. */
const MOST_TOKENS = 4096;

/** Marks where a prompt is encoded in two parts. Unicode reserves it for uses like this. */
const BREAK = "\uFFFF";

async function readTemplate(files: ModelFiles, { chat_template }: Partial<TokenizerConfig>) {
  if (files.has("chat_template.jinja")) {
    return files.read("chat_template.jinja", (text) => new Template(text));
  }
  const text = Array.isArray(chat_template)
    ? chat_template.find(({ name }) => name === "default")?.template
    : chat_template;
  if (text) return new Template(text);
  throw new Error("it has no chat template, in tokenizer_config.json or chat_template.jinja");
}

/** The tokens that a template may name, such as `eos_token`. Older files wrap each in an object. */
function namedTokens(config: object): Record<string, string> {
  const named = Object.entries(config).filter(([key, token]) => key.endsWith("_token") && token);
  return Object.fromEntries(named.map(([key, token]) => [key, token.content ?? token]));
}

/** How one model's conversations are written. */
export class Prompter {
  readonly tokenizer: Tokenizer;
  /** The tokens that end an answer. */
  readonly stop: number[];
  /** The most tokens of a prompt and its answer together. */
  readonly context: number;
  /** The most tokens that are written at a time. */
  readonly answerTokens: number;
  readonly #template: Template;
  readonly #named: Record<string, string>;
  /** The first turn of the last prompt. */
  #first = 0;

  private constructor(
    tokenizer: Tokenizer,
    template: Template,
    named: Record<string, string>,
    configs: Partial<ModelConfig>[],
  ) {
    this.tokenizer = tokenizer;
    this.#template = template;
    this.#named = named;
    const ends = configs.flatMap(({ eos_token_id }) => eos_token_id ?? []);
    this.stop = ends.concat(tokenizer.token_to_id(named.eos_token ?? "") ?? []);
    const limits = configs.flatMap(
      (config) =>
        config.max_position_embeddings ?? config.n_positions ?? config.context_length ?? [],
    );
    this.context = Math.min(MOST_TOKENS, ...limits);
    this.answerTokens = Math.min(512, this.context >> 2);
  }

  static async read(files: ModelFiles): Promise<Prompter> {
    const config = await readSettings<TokenizerConfig>(files, "tokenizer_config.json");
    const tokenizer = await readTokenizer(files, config);
    const template = await readTemplate(files, config);
    return new Prompter(tokenizer, template, namedTokens(config), [
      await readSettings<ModelConfig>(files, "config.json"),
      await readSettings<ModelConfig>(files, "generation_config.json"),
      (await readSettings<{ model: ModelConfig }>(files, "genai_config.json")).model ?? {},
    ]);
  }

  /**
   * The prompt for an answer that begins with `opening`, and the first of the turns that it holds.
   * When a conversation outgrows the context, its older half is left out. The next few prompts then
   * begin at the same turn, so the decoder does not have to read each from its start.
   */
  fit(turns: Turn[], opening: string): { ids: number[]; first: number } {
    const room = this.context - this.answerTokens;
    const last = turns.length - 1;
    for (let first = 0; ; first += 2) {
      if (first > 0 && first < this.#first && this.#first <= last) first = this.#first;
      const ids = this.#encode(turns.slice(first), opening);
      const isNewStart = first !== 0 && first !== this.#first && first !== last;
      if (ids.length <= (isNewStart ? room / 2 : room)) {
        this.#first = first;
        return { ids, first };
      }
      if (first >= last) {
        const subject = opening ? "This message and its answer have" : "This message has";
        const sizes = `${count(ids.length)} tokens, and the model has room for ${count(room)}`;
        throw new Error(`${subject} ${sizes}. Edit it, or send a shorter one.`);
      }
    }
  }

  #encode(turns: Turn[], opening: string): number[] {
    const messages = turns.map(({ role, content }) => ({ role, content: this.#asText(content) }));
    const prompt = this.#template.render({ ...this.#named, messages, add_generation_prompt: true });
    const parts = (prompt + opening).split(BREAK);
    return parts.flatMap((part) => this.tokenizer.encode(part, { add_special_tokens: false }).ids);
  }

  /** A message that spells a special token, such as "<|im_end|>", must not act as one. */
  #asText(message: string): string {
    let text = message;
    for (const { content, special } of this.tokenizer.get_added_tokens_decoder().values()) {
      if (special) text = text.replaceAll(content, () => content[0] + BREAK + content.slice(1));
    }
    return text;
  }
}
