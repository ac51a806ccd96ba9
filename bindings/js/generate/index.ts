// The public names of `heddle/generate`.

export { Decoder } from "./decoder.js";
export type { DecoderStats } from "./driver.js";
export type { DecoderOptions, GenerateOptions, LogitsOptions } from "./options.js";
