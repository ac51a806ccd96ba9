// The sizes that `bench` gives to a model's free dimensions.
//
// A size is fixed by a feed or by `--dim`. Otherwise the model may settle it: its nodes demand that
// certain sizes agree, as a cache's head size must with a projection. What is left gets the size that
// is usual for its role. An axis of samples or features has no usual size, and the user is asked.

import type { Graph } from "../graph/graph.js";
import type { ValueSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";
import { reject } from "./command.js";

/** `Condition::Kind` in graph/condition.h. Any other kind demands equal sides. */
const [AT_LEAST, STRETCHES, BROADCASTS] = [1, 2, 3];
const LARGEST = 2 ** 20;
const [TOKENS, IMAGE_SIDE] = [16, 224];

/** Sizes by the names of dimensions. One with no name is called `input.axis`. */
export type Sizes = Map<string, number>;

/** What a node demands of two sizes, at some sizes of the inputs. */
interface Condition {
  readonly kind: number;
  readonly a: number;
  readonly b: number;
}

const keysOf = ({ name, shape }: ValueSpec) =>
  (shape ?? []).map((dim, axis) => dim ?? `${name}.${axis}`);

/** An input's shape at those sizes. */
export function shapeAt(input: ValueSpec, sizes: Sizes): number[] {
  return keysOf(input).map((key) => (typeof key === "number" ? key : sizes.get(key)!));
}

/** The size that is usual for an axis, if there is one. */
function usualSize({ name, dtype, shape }: ValueSpec, axis: number): number | undefined {
  const dims = shape ?? [];
  const label = dims[axis] ?? "";
  if (axis === 0 || /batch/i.test(`${label}`)) return 1;
  if (/^past[a-z_]*$/i.test(`${label}`)) return 0;
  if (/channel/i.test(`${label}`)) return 3;
  if (/height|width/i.test(`${label}`)) return IMAGE_SIDE;
  // An image has few channels, before its two sides or after them.
  const hasChannelsAt = (other: number) => [1, 3, 4].includes(dims[other] as number);
  if (dims.length === 4 && !/past|cache/i.test(name)) {
    if (hasChannelsAt(3) || (axis > 1 && hasChannelsAt(1))) return IMAGE_SIDE;
  }
  // The free axis of a recurrent layer's state is the batch.
  if (!label && /^(state|[hc]\d?$)/i.test(name)) return 1;
  return axis === dims.length - 1 && dtype.includes("float") ? undefined : TOKENS;
}

function isUnmet({ kind, a, b }: Condition): boolean {
  if (kind === AT_LEAST) return a < b;
  const stretches = (kind === STRETCHES && a === 1) || (kind === BROADCASTS && [a, b].includes(1));
  // A side is NaN if it depends on data.
  return Math.abs(a - b) > 0 && !stretches;
}

/** The least size up to LARGEST at which a test holds that stays true for larger ones. */
function leastWhere(holds: (size: number) => boolean): number {
  let [low, high] = [1, LARGEST + 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The size at which a gap closes, if it steadily grows or shrinks. A strided convolution maps a range
 * of sizes to one length, and then the roundest of them is the one meant: 3000 and not 2999.
 */
function rootOf(gap: (size: number) => number): number | undefined {
  const direction = Math.sign(gap(LARGEST) - gap(1));
  if (!direction) return undefined;
  const first = leastWhere((size) => direction * gap(size) >= 0);
  const last = leastWhere((size) => direction * gap(size) > 0) - 1;
  for (let step = LARGEST; step >= 1; step /= 2) {
    const size = Math.ceil(first / step) * step;
    if (size <= last) return gap(size) === 0 ? size : undefined;
  }
  return undefined;
}

/** Chooses the sizes for one model. */
export class SizeChoice {
  readonly sizes: Sizes = new Map();
  readonly #graph: Graph;
  /** The dimensions that have their usual size, and those that have none and hold a stand-in. */
  readonly #guessed = new Set<string>();
  readonly #open = new Set<string>();

  constructor(graph: Graph, feeds: ReadonlyMap<string, Tensor>, chosen: Record<string, number>) {
    this.#graph = graph;
    this.#begin(feeds, new Map(Object.entries(chosen)));
    // A size that one condition settles may break an earlier one.
    while (this.#settle());
    if (this.#open.size > 0) {
      const flags = Array.from(this.#open, (key) => `--dim ${key}=SIZE`).join(" ");
      reject(`the model does not tell how many samples or features it takes: set ${flags}`);
    }
  }

  /** What to add to an error of the model's first run. It is empty if nothing was guessed. */
  get advice(): string {
    const guesses = Array.from(this.#guessed, (key) => `${key}=${this.sizes.get(key)}`).join(" ");
    return guesses && `. These sizes were guessed: ${guesses}; set them with --dim NAME=SIZE`;
  }

  #begin(feeds: ReadonlyMap<string, Tensor>, chosen: Sizes): void {
    const axes = this.#graph.inputs.flatMap((input) =>
      keysOf(input).flatMap((key, axis) => (typeof key === "number" ? [] : { key, input, axis })),
    );
    for (const key of new Set(axes.map((each) => each.key))) {
      const uses = axes.filter((each) => each.key === key);
      const firstOf = (size: (input: ValueSpec, axis: number) => number | undefined) =>
        uses.map(({ input, axis }) => size(input, axis)).find((each) => each !== undefined);
      const fixed = firstOf(({ name }, axis) => feeds.get(name)?.shape[axis]) ?? chosen.get(key);
      const size = fixed ?? firstOf(usualSize);
      this.sizes.set(key, size ?? TOKENS);
      if (fixed === undefined) (size === undefined ? this.#open : this.#guessed).add(key);
    }
    for (const key of chosen.keys()) {
      const free = [...this.sizes.keys()].join(", ") || "none";
      if (!this.sizes.has(key)) reject(`the model has no free dimension "${key}"; it has ${free}`);
    }
  }

  /** The conditions, with `size` for each dimension in `keys`. */
  #conditions(keys: readonly string[] = [], size = 0): Condition[] {
    const sizes = new Map([...this.sizes, ...keys.map((key) => [key, size] as const)]);
    const { native, handle } = this.#graph.owned;
    const shapes = this.#graph.inputs.map((input) => shapeAt(input, sizes));
    const numbers = native.graphSizeConditions(handle, shapes);
    return Array.from({ length: numbers.length / 3 }, (_, i) => {
      const [kind = 0, a = 0, b = 0] = numbers.slice(3 * i, 3 * i + 3);
      return { kind, a, b };
    });
  }

  /** Goes through the conditions in the order of the nodes, and tells whether any settled a size. */
  #settle(): boolean {
    const unsettled = this.#open.size + this.#guessed.size;
    let conditions = this.#conditions();
    const gapOf = ({ a, b }: Condition) => a - b;
    const dependence = [...this.#open, ...this.#guessed].map((key) => {
      const moved = this.#conditions([key], LARGEST);
      return { key, moves: moved.map((each, i) => gapOf(each) !== gapOf(conditions[i]!)) };
    });
    const failed = new Set<string>();
    for (let i = 0; i < conditions.length; i++) {
      const condition = conditions[i]!;
      if (Number.isNaN(gapOf(condition))) continue;
      const keys = dependence.filter(({ moves }) => moves[i]).map(({ key }) => key);
      for (const attempt of this.#attempts(keys, condition)) {
        // Layers repeat their conditions, and one that has no solution is tried only once.
        const id = JSON.stringify([attempt, condition]);
        const size = failed.has(id)
          ? undefined
          : rootOf((each) => gapOf(this.#conditions(attempt, each)[i]!));
        if (size === undefined) {
          failed.add(id);
          continue;
        }
        for (const key of attempt) {
          this.sizes.set(key, size);
          this.#open.delete(key);
          this.#guessed.delete(key);
        }
        conditions = this.#conditions();
        break;
      }
    }
    return this.#open.size + this.#guessed.size < unsettled;
  }

  /** The sets of dimensions to solve a condition for. Those of a set get one size. */
  #attempts(keys: string[], condition: Condition): string[][] {
    const open = keys.filter((key) => this.#open.has(key));
    // The fewest samples that a model takes say nothing of how many it is meant for.
    if (open.length > 0) return condition.kind === AT_LEAST ? [] : [open];
    const guessed = isUnmet(condition) ? keys.filter((key) => this.#guessed.has(key)) : [];
    const sides = guessed.filter((key) => this.sizes.get(key) === IMAGE_SIDE);
    // An image stays square. A batch of one and an empty cache are the last to change.
    const alone = guessed.reverse().sort((x, y) => this.sizes.get(y)! - this.sizes.get(x)!);
    return [...(sides.length > 1 ? [sides] : []), ...alone.map((key) => [key])];
  }
}
