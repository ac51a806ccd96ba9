// The public names of `heddle/media`.

export { type FromImageOptions, fromImage, type ImageDType } from "./from-image.js";
export { type LogMelOptions, logMel } from "./log-mel.js";
export type { PixelFormat } from "./pixel-format.js";
export type { ImageSource, Pixels } from "./pixels.js";
export { type RgbaImage, toImageData } from "./to-image-data.js";
