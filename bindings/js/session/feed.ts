// What a run can be fed.

import type { ValueMap } from "../tensor/maps.js";
import type { Tensor } from "../tensor/tensor.js";
import type { DeviceTensor } from "./device-tensor.js";

/** What an input can be fed: a tensor or a map, a sequence of either, or `null` for an empty optional. */
export type Feed =
  Tensor | DeviceTensor | readonly Tensor[] | ValueMap | readonly ValueMap[] | null;

/** Feeds by name. */
export type Feeds = Readonly<Record<string, Feed | undefined>>;
