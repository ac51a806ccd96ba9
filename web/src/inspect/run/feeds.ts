// What to feed a model: plausible sizes and values, and in their place whatever the visitor typed.

import type { DType, Scalar, ValueSpec } from "heddle";
import { count, shapeText } from "../../shared/format.ts";
import { parseElement, splitList, type Written } from "./literals.ts";

/** The text of each field that the visitor has changed, by the field's id. */
export type Typed = Readonly<Record<string, string>>;

/** One feed, for the worker to make. A list of one value fills the tensor. */
export type Recipe = { name: string; dtype: DType } & (
  | { shape: number[]; values: Scalar[] | "random" }
  | { entries: [key: Written, value: Written][] }
  | { nothing: "sequence" | "optional" }
);

/** A field of the form. While it is empty, `fallback` holds. */
export interface Field {
  id: string;
  label: string;
  fallback: string;
  /** What is wrong with its text. */
  problem?: string;
}

/** The form's fields, and the feeds if none of them has a problem. */
export interface Form {
  sizes: Field[];
  values: (Field & { input: ValueSpec })[];
  recipes: Recipe[] | undefined;
}

const MOST_ELEMENTS = 100_000_000;

/** The name of each free size. One that the model leaves unnamed is `input[axis]`. */
const axesOf = ({ name, shape }: ValueSpec) =>
  (shape ?? []).map((size, axis) => size ?? `${name}[${axis}]`);

function guessSize({ name, dtype, shape }: ValueSpec, axis: number): number {
  const [label, rank] = [`${shape![axis] ?? ""}`, shape!.length];
  // The free axis of a recurrent layer's state is the batch.
  if (/batch/i.test(label) || (!label && /^(state|[hc]\d?$)/i.test(name))) return 1;
  if (/^past\w*$/i.test(label)) return 0;
  if (axis === 0) return 1;
  if (/channel/i.test(label)) return 3;
  if (/height|width/i.test(label) || (rank === 4 && axis > 1 && !label)) return 224;
  // Rows of floats are mostly sound, of which a model needs some milliseconds.
  return rank === 2 && dtype.includes("float") ? 512 : 16;
}

/** Ones are valid as tokens, as a mask and as a count. */
function guessValues({ name, dtype, shape, key, optional }: ValueSpec): string {
  if (key || optional) return "";
  if (/^(sr|sampl(e|ing)_?rate)$/i.test(name)) return "16000";
  if (dtype === "bool") return String(/mask/i.test(name));
  return dtype.includes("float") && !shape?.every((size) => size === 1) ? "random" : "1";
}

/** The parts of a size such as "past + length", if each is a size of its own. */
function termsOf(name: string, known: ReadonlyMap<string, unknown>): string[] | undefined {
  const terms = name.split("+").map((term) => term.trim());
  return terms.length > 1 && terms.every((term) => known.has(term)) ? terms : undefined;
}

function expectLength(input: ValueSpec, shape: number[], length: number): void {
  const size = shape.reduce((product, each) => product * each, 1);
  const is = `This input is ${shape.length > 0 ? shapeText(shape) : "a scalar"}`;
  if (size > MOST_ELEMENTS) {
    throw new Error(`${is}, which is over ${count(MOST_ELEMENTS)} elements. Choose smaller sizes.`);
  }
  if (length === 1 || length === size) return;
  const axes = axesOf(input);
  const axis = axes.findLastIndex((each) => typeof each === "string");
  const fitting = (length * shape[axis]!) / size;
  const advice = Number.isInteger(fitting) ? ` Set ${axes[axis]} to ${fitting} to use these.` : "";
  const takes = size > 1 ? `one value or ${count(size)}` : "one value";
  throw new Error(`${is}, so it takes ${takes}, not ${count(length)}.${advice}`);
}

function entryOf(text: string, key: DType, dtype: DType): [Written, Written] {
  const [, before, after] = /^(.*):(.*)$/.exec(text) ?? [];
  if (after === undefined) throw new Error(`Write each entry as key: value, unlike “${text}”.`);
  return [parseElement(before!, key) as Written, parseElement(after, dtype) as Written];
}

function recipeOf(input: ValueSpec, shape: number[], text: string): Recipe {
  const { name, dtype, key } = input;
  if (input.optional && !text) return { name, dtype, nothing: "optional" };
  if (input.sequence) return { name, dtype, nothing: "sequence" };
  const items = splitList(text, key ? "string" : dtype);
  if (key) return { name, dtype, entries: items.map((item) => entryOf(item, key, dtype)) };

  const isRandom = dtype !== "string" && text.toLowerCase() === "random";
  if (isRandom && !dtype.includes("float")) {
    throw new Error("Only floats can be random. Type one value, or a list.");
  }
  const values = isRandom ? "random" : items.map((item) => parseElement(item, dtype));
  // An input whose rank is free is a scalar, or as long as its list.
  if (!input.shape && items.length !== 1) return { name, dtype, values, shape: [items.length] };
  expectLength(input, shape, items.length);
  return { name, dtype, values, shape };
}

/** Reads the form for these inputs. */
export function readForm(inputs: readonly ValueSpec[], typed: Typed): Form {
  const textOf = ({ id, fallback }: Field) => typed[id]?.trim() || fallback;
  const fields = new Map<string, Field>();
  for (const input of inputs) {
    for (const [axis, label] of axesOf(input).entries()) {
      if (typeof label === "number" || fields.has(label)) continue;
      const field: Field = { id: `size ${label}`, label, fallback: `${guessSize(input, axis)}` };
      if (!/^\d{1,9}$/.test(textOf(field))) field.problem = "A size is a whole number, such as 16.";
      fields.set(label, field);
    }
  }
  const sizeOf = (size: string | number): number => {
    if (typeof size === "number") return size;
    const sum = termsOf(size, fields)?.reduce((total, term) => total + sizeOf(term), 0);
    return sum ?? Number(textOf(fields.get(size)!));
  };
  const sizes = [...fields.values()].filter(({ label }) => !termsOf(label, fields));
  const hasSizes = sizes.every(({ problem }) => !problem);

  const recipes: Recipe[] = [];
  const values = inputs.map((input) => {
    const { name } = input;
    const field = { id: `value ${name}`, label: name, fallback: guessValues(input), input };
    try {
      if (hasSizes) recipes.push(recipeOf(input, axesOf(input).map(sizeOf), textOf(field)));
      return field;
    } catch (error) {
      return { ...field, problem: (error as Error).message };
    }
  });
  return {
    sizes,
    values: values.filter(({ input }) => !input.sequence),
    recipes: recipes.length === inputs.length ? recipes : undefined,
  };
}

/** A text that is the same for the same feeds. */
export function keyOf(recipes: readonly Recipe[]): string {
  return JSON.stringify(recipes, (_, each) =>
    /bigint|number/.test(typeof each) ? `${each}` : each,
  );
}
