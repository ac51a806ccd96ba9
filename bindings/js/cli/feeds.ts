// The feeds of `run` and `bench`: read from files, or made up.

import { checkRecord, messageOf } from "../check.js";
import { type DType, dtypeInfo } from "../dtype.js";
import { elementReader, encodeElements } from "../element.js";
import { ones, rand } from "../fill.js";
import type { ValueSpec } from "../spec.js";
import { sizeOf, Tensor, tensor } from "../tensor.js";
import { reject } from "./command.js";
import { parseFile } from "./files.js";
import { parseJson, tensorFromJson } from "./json.js";
import { decodeNpy } from "./npy.js";

/** Explains `--input`. */
export const INPUT_HELP = [
  "-i, --input [NAME=]FILE  a .npy or .json file for one input; NAME may be left out if there is",
  "                         only one. Or a .json object that has several, by name",
];

function inputNamed(inputs: readonly ValueSpec[], name: string): ValueSpec {
  const names = inputs.map((input) => input.name).join(", ");
  return (
    inputs.find((input) => input.name === name) ??
    reject(`the model has no input "${name}"; it has ${names}`)
  );
}

function loneInput(inputs: readonly ValueSpec[]): ValueSpec {
  const names = inputs.map((input) => input.name).join(", ");
  return inputs.length === 1 ? inputs[0]! : reject(`say which input it is, as NAME=FILE: ${names}`);
}

/**
 * NumPy's default dtypes are wider than most models' inputs. So floats become the input's floats and
 * integers its integers, if each value fits. Any other tensor is left for the session to refuse.
 */
function fitted(given: Tensor, { name, dtype }: ValueSpec): Tensor {
  const isOfKind = (kind: RegExp) => kind.test(given.dtype) && kind.test(dtype);
  const hasFloats = isOfKind(/^b?float(16|32|64)$/);
  if (given.dtype === dtype || !(hasFloats || isOfKind(/^u?int/))) return given;
  const info = dtypeInfo(dtype);
  const original = elementReader(dtypeInfo(given.dtype), given.data);
  // This refuses an integer that is out of range, but turns such a float into an infinity.
  const data = encodeElements(info, given.size, original);
  const converted = elementReader(info, data);
  for (let i = 0; hasFloats && i < given.size; i++) {
    if (Number.isFinite(original(i)) && !Number.isFinite(converted(i))) {
      reject(`${original(i)} is too large for the input "${name}", which is ${dtype}`);
    }
  }
  return new Tensor(dtype, given.shape, data);
}

function feedOfNpy(bytes: Uint8Array, input: ValueSpec): [string, Tensor] {
  return [input.name, fitted(decodeNpy(bytes), input)];
}

function feedsOfJson(
  value: unknown,
  inputs: readonly ValueSpec[],
  only: ValueSpec | undefined,
): [string, Tensor][] {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  const isOne = only || !isObject || ("data" in value && !inputs.some((i) => i.name === "data"));
  const named = isOne ? { [(only ?? loneInput(inputs)).name]: value } : value;
  return Object.entries(checkRecord("the inputs", named)).map(([name, each]) => {
    const { dtype } = inputNamed(inputs, name);
    try {
      return [name, tensorFromJson(each, dtype)];
    } catch (error) {
      return reject(`the input "${name}": ${messageOf(error)}`);
    }
  });
}

/** The tensors in the files of each `--input`. */
export async function readFeeds(
  inputs: readonly ValueSpec[],
  settings: readonly string[],
): Promise<Map<string, Tensor>> {
  const feeds = new Map<string, Tensor>();
  for (const setting of settings) {
    // A name or a path may have "=" in it too.
    const [, name] = /^([^=/\\]+)=/.exec(setting) ?? [];
    const only =
      inputs.find((input) => setting.startsWith(`${input.name}=`)) ??
      (name === undefined ? undefined : inputNamed(inputs, name));
    const path = only ? setting.slice(only.name.length + 1) : setting;
    const found = await parseFile(path, (bytes): [string, Tensor][] =>
      /\.npy$/i.test(path)
        ? [feedOfNpy(bytes, only ?? loneInput(inputs))]
        : feedsOfJson(parseJson(bytes), inputs, only),
    );
    for (const [key, value] of found) {
      if (feeds.has(key)) reject(`the input "${key}" is given twice`);
      feeds.set(key, value);
    }
  }
  return feeds;
}

/** A plausible size for a dimension that the model leaves free. */
function guessSize(name: string, axis: number): number {
  if (axis === 0 || /batch/i.test(name)) return 1;
  if (/^past[a-z_]*$/i.test(name)) return 0;
  if (/channel/i.test(name)) return 3;
  return /height|width/i.test(name) ? 224 : 16;
}

/** Random floats, or else ones, which are valid as tokens and as a mask. */
function makeUp(shape: number[], dtype: DType): Tensor {
  if (dtype === "string") return tensor(new Array<string>(sizeOf(shape)).fill("1"), shape, dtype);
  return (/^float(32|64)$/.test(dtype) ? rand : ones)(shape, dtype);
}

/**
 * Adds the inputs that `feeds` lacks. Gives the size of each free dimension; one with no name is
 * called `input.axis`.
 */
export function completeFeeds(
  inputs: readonly ValueSpec[],
  feeds: Map<string, Tensor>,
  chosen: Readonly<Record<string, number>>,
): Record<string, number> {
  const sizes = new Map<string, number>();
  const wishes = new Map(Object.entries(chosen));
  const fedFirst = inputs.toSorted((a, b) => +feeds.has(b.name) - +feeds.has(a.name));
  for (const { name, dtype, shape } of fedFirst) {
    const fed = feeds.get(name);
    const fixed = (shape ?? []).map((dim, axis) => {
      if (typeof dim === "number") return dim;
      const key = dim ?? `${name}.${axis}`;
      const size = fed?.shape[axis] ?? sizes.get(key) ?? wishes.get(key) ?? guessSize(key, axis);
      sizes.set(key, size);
      return size;
    });
    if (!fed) feeds.set(name, makeUp(fixed, dtype));
  }
  for (const name of wishes.keys()) {
    const free = [...sizes.keys()].join(", ") || "none";
    if (!sizes.has(name)) reject(`the model has no free dimension "${name}"; it has ${free}`);
  }
  return Object.fromEntries(sizes);
}
