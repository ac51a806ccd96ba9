// What the first bytes of a model's file tell: its size, or that it is of another format.

import type { Bytes } from "../base/host.js";
import { headOf } from "./bytes.js";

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

/** ModelProto's field for the graph, and the two wire types of Protocol Buffers that it uses. */
const [GRAPH_FIELD, VARINT, LENGTH_DELIMITED] = [7, 0, 2];

/** Where the graph ends in an ONNX file that begins so, or else 0. Little comes after the graph. */
export function endOfGraph(head: Uint8Array): number {
  let at = 0;
  // NaN if it is cut short, or longer than any size.
  const varint = () => {
    for (let value = 0, shift = 0; at < head.length && shift < 49; shift += 7) {
      const byte = head[at++]!;
      value += (byte & 127) * 2 ** shift;
      if (byte < 128) return value;
    }
    return Number.NaN;
  };
  while (at < head.length) {
    const [key, value] = [varint(), varint()];
    if (key % 8 === VARINT) continue;
    if (key % 8 !== LENGTH_DELIMITED) break;
    at += value;
    if (Math.floor(key / 8) === GRAPH_FIELD) return at || 0;
  }
  return 0;
}
