// The feeds of `run` and `bench`: read from files, or made up.

import { checkRecord, messageOf } from "../base/check.js";
import { convertFloats } from "../tensor/convert-floats.js";
import { type DType, dtypeInfo } from "../tensor/dtype.js";
import { elementReader, encodeElements } from "../tensor/element.js";
import { ones, rand } from "../tensor/fill.js";
import type { ValueMap } from "../tensor/maps.js";
import type { ValueSpec } from "../tensor/spec.js";
import { sizeOf, Tensor, tensor } from "../tensor/tensor.js";
import { foldCaches } from "./caches.js";
import { reject } from "./command.js";
import { parseFile } from "./files.js";
import { mapFromJson, parseJson, tensorFromJson } from "./json.js";
import { decodeNpy } from "./npy.js";
import { type Sizes, shapeAt } from "./sizes.js";
import { decodeZip } from "./zip.js";

type Given = Tensor | ValueMap;

/** Explains `--input`. */
export const INPUT_HELP = [
  "-i, --input [NAME=]FILE  a .npy or .json file for one input; NAME may be left out if there is",
  "                         only one. Or a .npz or .json file that has several, by name",
];

function namesOf(inputs: readonly ValueSpec[]): string {
  return foldCaches(inputs.map(({ name }) => [name, ""]))
    .map(([name]) => name)
    .join(", ");
}

function inputNamed(inputs: readonly ValueSpec[], name: string): ValueSpec {
  return (
    inputs.find((input) => input.name === name) ??
    reject(`the model has no input "${name}"; it has ${namesOf(inputs)}`)
  );
}

function loneInput(inputs: readonly ValueSpec[]): ValueSpec {
  if (inputs.length === 1) return inputs[0]!;
  return reject(`say which input it is, as NAME=FILE: ${namesOf(inputs)}`);
}

/**
 * NumPy's default dtypes are wider than most models' inputs. So floats become the input's floats and
 * integers its integers, if each value fits. Any other tensor is left for the session to refuse.
 */
function fitted(given: Tensor, { name, dtype }: ValueSpec): Tensor {
  if (given.dtype === dtype || ![given.dtype, dtype].every((each) => /^u?int/.test(each))) {
    return convertFloats(given, dtype, `the input "${name}"`);
  }
  // This refuses an integer that is out of range.
  const elements = elementReader(dtypeInfo(given.dtype), given.data);
  return new Tensor(dtype, given.shape, encodeElements(dtypeInfo(dtype), given.size, elements));
}

function feedOfNpy(bytes: Uint8Array, input: ValueSpec): [string, Tensor] {
  return [input.name, fitted(decodeNpy(bytes), input)];
}

/** An array serves the input of its name. A lone one serves the only input, whatever its name. */
function feedsOfNpz(
  bytes: Uint8Array,
  inputs: readonly ValueSpec[],
  only: ValueSpec | undefined,
): [string, Tensor][] {
  const arrays = new Map(decodeZip(bytes).map(([name, npy]) => [name.replace(/\.npy$/, ""), npy]));
  const feedOf = (key: string, input: ValueSpec) => {
    try {
      return feedOfNpy(arrays.get(key)!, input);
    } catch (error) {
      return reject(`its array "${key}": ${messageOf(error)}`);
    }
  };
  const keys = [...arrays.keys()];
  const target = only ?? (inputs.length === 1 ? inputs[0] : undefined);
  if (target && keys.length === 1) return [feedOf(keys[0]!, target)];
  if (!only) return keys.map((key) => feedOf(key, inputNamed(inputs, key)));
  if (arrays.has(only.name)) return [feedOf(only.name, only)];
  return reject(`it has no array "${only.name}"; it has ${keys.join(", ") || "none"}`);
}

function feedsOfJson(
  value: unknown,
  inputs: readonly ValueSpec[],
  only: ValueSpec | undefined,
): [string, Given][] {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  const isOne = only || !isObject || ("data" in value && !inputs.some((i) => i.name === "data"));
  const named = isOne ? { [(only ?? loneInput(inputs)).name]: value } : value;
  return Object.entries(checkRecord("the inputs", named)).map(([name, each]) => {
    const { dtype, key } = inputNamed(inputs, name);
    try {
      return [name, key ? mapFromJson(each, key, dtype) : tensorFromJson(each, dtype)];
    } catch (error) {
      return reject(`the input "${name}": ${messageOf(error)}`);
    }
  });
}

/** The tensors in the files of each `--input`. */
export async function readFeeds(
  inputs: readonly ValueSpec[],
  settings: readonly string[],
): Promise<Map<string, Given>> {
  const feeds = new Map<string, Given>();
  for (const setting of settings) {
    // A name or a path may have "=" in it too.
    const [, name] = /^([^=/\\]+)=/.exec(setting) ?? [];
    const only =
      inputs.find((input) => setting.startsWith(`${input.name}=`)) ??
      (name === undefined ? undefined : inputNamed(inputs, name));
    const path = only ? setting.slice(only.name.length + 1) : setting;
    const found = await parseFile(path, (bytes): [string, Given][] => {
      if (/\.npy$/i.test(path)) return [feedOfNpy(bytes, only ?? loneInput(inputs))];
      if (/\.npz$/i.test(path)) return feedsOfNpz(bytes, inputs, only);
      return feedsOfJson(parseJson(bytes), inputs, only);
    });
    for (const [key, value] of found) {
      if (feeds.has(key)) reject(`the input "${key}" is given twice`);
      feeds.set(key, value);
    }
  }
  return feeds;
}

/** Random floats, or else ones, which are valid as tokens and as a mask. */
function makeUp(shape: number[], dtype: DType): Tensor {
  if (dtype === "string") return tensor(new Array<string>(sizeOf(shape)).fill("1"), shape, dtype);
  return (/^float(32|64)$/.test(dtype) ? rand : ones)(shape, dtype);
}

/** The given feeds, and made-up ones of those sizes for the other inputs. */
export function completeFeeds(
  inputs: readonly ValueSpec[],
  given: ReadonlyMap<string, Given>,
  sizes: Sizes,
): [string, Given][] {
  return inputs.map((input) => [
    input.name,
    given.get(input.name) ?? (input.key ? new Map() : makeUp(shapeAt(input, sizes), input.dtype)),
  ]);
}
