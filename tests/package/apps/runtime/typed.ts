import { Session, type Tensor, tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { fromImage, logMel, toImageData } from "heddle/media";
import { Linear } from "heddle/nn";
import { InferenceSession } from "heddle/ort";

const session = await Session.create("model.onnx", { worker: true });
export const outputs: Record<string, Tensor> = await session.run({ x: tensor([[5, 6]]) });
export const tokens: AsyncIterable<number> = (await Decoder.create("model.onnx")).generate([1]);
export const image: Tensor<"float32"> = await fromImage(new Blob());
export const bytes: Uint8Array = (await fromImage(toImageData(image), { dtype: "uint8" })).data;
export const features: Float32Array = (await logMel([0])).data;
export const layer = new Linear(2, 2);
export const names: readonly string[] = (await InferenceSession.create("model.onnx")).inputNames;
// @ts-expect-error: the types are real, and not `any`.
await Session.create("model.onnx", { device: "abacus" });
