// What a run can be fed.

import type { ValueMap } from "../tensor/maps.js";
import type { OrtTensor, Tensor } from "../tensor/tensor.js";
import type { DeviceTensor } from "./device-tensor.js";

/**
 * The value for one input of a model. It is usually a tensor. An ONNX sequence takes an array, an
 * ONNX map takes a `Map`, and an optional input takes `null` when it is empty.
 */
export type Feed =
  | Tensor
  | OrtTensor
  | DeviceTensor
  | readonly (Tensor | OrtTensor)[]
  | ValueMap
  | readonly ValueMap[]
  | null;

/** The inputs of a run, by name. An entry that is `undefined` counts as left out. */
export type Feeds = Readonly<Record<string, Feed | undefined>>;
