// ONNX's maps as JavaScript's. The engine holds a map as a tensor of keys and one of values, and a
// sequence of maps as the keys that they share and a row of values for each.

import { refuse } from "../base/check.js";
import type { ValueSpec } from "./spec.js";
import { type Tensor, tensor } from "./tensor.js";

/**
 * An ONNX map, such as the class probabilities of a scikit-learn model. An output has a `bigint`
 * for each int64. A feed may use a number.
 */
export type ValueMap = Map<string | number | bigint, string | number | bigint>;

/** Whether a feed is a map, or a sequence of them that is not empty. */
export function holdsMaps(feed: unknown): feed is ValueMap | ValueMap[] {
  return (Array.isArray(feed) ? feed[0] : feed) instanceof Map;
}

/** Refuses booleans and nested arrays, which `tensor` would convert. */
function checkItems(what: string, items: readonly unknown[]): void {
  for (const item of items) {
    if (!/^(string|number|bigint)$/.test(typeof item)) refuse(what, "a number or a string", item);
  }
}

/** The keys and the values of a feed for an input that has a `key`. */
export function packMaps(feed: unknown, { key, dtype, sequence }: ValueSpec): [Tensor, Tensor] {
  const maps = (sequence ? feed : [feed]) as ValueMap[];
  if (!Array.isArray(maps) || !maps.every((map) => map instanceof Map)) {
    refuse("it", sequence ? "an array of Maps" : "a Map", feed);
  }
  const keys = [...(maps[0]?.keys() ?? [])];
  if (maps.some((map) => map.size !== keys.length || !keys.every((each) => map.has(each)))) {
    refuse("it", "Maps that all have the same keys", feed);
  }
  const values = maps.flatMap((map) => keys.map((each) => map.get(each)!));
  const shape = sequence ? [maps.length, keys.length] : [keys.length];
  checkItems("each key", keys);
  checkItems("each value", values);
  const packedKeys = tensor(keys, [keys.length], key);
  // A Map tells 3 from 3n, but they are one int64.
  const seen = new Set<unknown>();
  for (const each of packedKeys.data) {
    if (seen.has(each)) refuse("each key", "given only once, as a number or as a bigint", each);
    seen.add(each);
  }
  return [packedKeys, tensor(values, shape, dtype)];
}

/** The map, or the array of maps, that the engine holds as these two tensors. */
export function unpackMaps({ data: keys }: Tensor, { shape, data }: Tensor): ValueMap | ValueMap[] {
  const shared = [...keys];
  const mapAt = (_: unknown, row: number): ValueMap => {
    const map: ValueMap = new Map();
    for (let i = 0; i < shared.length; i++) map.set(shared[i]!, data[row * shared.length + i]!);
    return map;
  };
  return shape.length === 1 ? mapAt(null, 0) : Array.from({ length: shape[0]! }, mapAt);
}
