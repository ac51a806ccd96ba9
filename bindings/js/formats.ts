// Tells the files that are mistaken for ONNX models by their first bytes.

import { type Bytes, headOf } from "./bytes.js";

const FROM_PYTORCH = "export the model with torch.onnx.export";

/** The first that matches counts. The patterns see each byte as one character. */
const FORMATS: readonly [start: RegExp, name: string, advice: string][] = [
  [/^.{4}ORTM/s, "in ONNX Runtime's .ort format", "use the .onnx file that it was converted from"],
  [/^.{4}TFL3/s, "a TensorFlow Lite model", "convert it with tf2onnx"],
  [/^.{8}\{"/s, "a safetensors checkpoint", "use an ONNX export of the model"],
  [/^GGUF/, "in the GGUF format", "use an ONNX export of the model"],
  [/^\p{Cc}\x8b/u, "compressed with gzip", "decompress it, or serve it with Content-Encoding"],
  [/^PK.*\/(data\.pkl|\.?data\/)/s, "a PyTorch archive", FROM_PYTORCH],
  [/^PK/, "a zip archive", "extract the .onnx file from it"],
  [/^\x80\p{Cc}/u, "a Python pickle, such as a PyTorch checkpoint", FROM_PYTORCH],
];

/** What a file that does not parse as a model is, and what to do, if its format is a known one. */
export function explainFormat(bytes: Bytes): string | undefined {
  const text = String.fromCharCode(...headOf(bytes));
  const format = FORMATS.find(([start]) => start.test(text));
  return format && `not an ONNX model: the file is ${format[1]}; ${format[2]}`;
}
