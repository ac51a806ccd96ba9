import { Session, type Tensor, tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { Linear } from "heddle/nn";
import { InferenceSession } from "heddle/ort";

const session = await Session.create("model.onnx", { worker: true });
export const outputs: Record<string, Tensor> = await session.run({ x: tensor([[5, 6]]) });
export const tokens: AsyncIterable<number> = (await Decoder.create("model.onnx")).generate([1]);
export const layer = new Linear(2, 2);
export const names: readonly string[] = (await InferenceSession.create("model.onnx")).inputNames;
// @ts-expect-error: the types are real, and not `any`.
await Session.create("model.onnx", { device: "abacus" });
