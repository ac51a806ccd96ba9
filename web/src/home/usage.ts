// The example on the first page. It is a file so that its types are checked.

declare const photo: Blob;

// #region
import { Session } from "heddle";
import { fromImage } from "heddle/media";

const session = await Session.create("model.onnx");
const image = await fromImage(photo, { width: 224, height: 224 });
const { logits } = await session.run({ image });
// #endregion

console.log(logits);
