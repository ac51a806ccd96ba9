// The example on the first page. It is a file so that its types are checked.

declare const pixels: Float32Array;

// #region
import { Session, tensor } from "heddle";

const session = await Session.create("model.onnx");
const image = tensor(pixels, [1, 3, 224, 224]);
const { logits } = await session.run({ image });
// #endregion

console.log(logits);
