// `heddle/ort`: the API of onnxruntime-web, so that changing an import is the whole migration.

import { backend } from "./backend.js";
import { env } from "./env.js";
import { InferenceSession } from "./session.js";
import { Tensor } from "./tensor.js";

export type { Env } from "./env.js";
export { backend, env, InferenceSession, Tensor };

/** A tensor whose element type is `Type`. */
export type TypedTensor<Type extends Tensor.Type> = Tensor<Type>;

/** A value that a session takes or returns. */
export type OnnxValue = Tensor;

/** Where the elements of an {@link OnnxValue} are. */
export type OnnxValueDataLocation = Tensor.DataLocation;

/** All the exports as one object, for `import ort from "heddle/ort"`. */
export default { backend, env, InferenceSession, Tensor };
