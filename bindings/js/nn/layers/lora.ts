// Choosing the products that get low-rank adapters, and making their variables.

import { callUser, checkInteger, checkOptions, refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { Weight } from "../../builder/weights.js";
import type { Handle } from "../../engine/native.js";
import { Graph } from "../../graph/graph.js";
import type { VariableStore } from "../../graph/variable-store.js";
import { zeros } from "../../tensor/fill.js";
import { checkAmount } from "../check.js";
import { layerVariable } from "./initial.js";

/**
 * The options for low-rank adapters (LoRA). Each adapter adds `alpha / rank * x · Aᵀ · Bᵀ` to a
 * matrix product of `x`.
 */
export interface LoraOptions {
  /** The inner size of each adapter. A higher rank has more parameters. */
  rank: number;
  /** Scales the adapters' output by `alpha / rank`. The default is `rank`. */
  alpha?: number;
  /**
   * Called for each weight matrix that the graph multiplies by. Return true to give it an adapter.
   * Its `shape` is `[inputs, outputs]`. The default is all but the output head.
   */
  targets?: (name: string, weight: Weight) => boolean;
}

/** A matrix, with the ids of the products that read it. */
interface Matrix {
  readonly shape: [inputs: number, outputs: number];
  readonly consumers: string[];
  readonly products: number[];
  isHead: boolean;
}

/** By name. A matrix that is also read transposed, and so in another shape, counts twice. */
function matricesOf({ owned: { native, handle } }: Graph): Map<string, Matrix> {
  const matrices = new Map<string, Matrix>();
  for (const { id, node, weight, inputs, outputs, isHead } of native.graphWeightProducts(handle)) {
    const isFlipped = (matrices.get(weight)?.shape[0] ?? inputs) !== inputs;
    const name = isFlipped ? `${weight}.T` : weight;
    const matrix = matrices.get(name) ?? {
      shape: [inputs, outputs],
      consumers: [],
      products: [],
      isHead,
    };
    matrix.consumers.push(node);
    matrix.products.push(id);
    matrix.isHead ||= isHead;
    matrices.set(name, matrix);
  }
  return matrices;
}

function pickTargets(graph: Graph, targets: LoraOptions["targets"]): [string, Matrix][] {
  const matrices = [...matricesOf(graph)];
  const picked = matrices.filter(([name, { shape, consumers, isHead }]) =>
    targets ? callUser("lora: targets", () => targets(name, { shape, consumers })) : !isHead,
  );
  if (picked.length > 0) return picked;
  const [first] = matrices;
  const chooser = targets ? "targets" : "the default targets, which leave out the output head,";
  const message = first
    ? `lora: ${chooser} picked none of the graph's ${matrices.length} matrices. The first is "${first[0]}", whose consumers are ${show(first[1].consumers)}`
    : "lora: there are no targets, since the graph has no product by a constant matrix outside its branches and loops";
  throw new HeddleError("invalid-argument", message);
}

/** A copy of `graph` with adapters, whose variables are put in `store`. They start as PEFT's do. */
export function withAdapters(graph: Graph, options: LoraOptions, store: VariableStore): Graph {
  const {
    rank,
    alpha = rank,
    targets,
  } = checkOptions("lora", options, ["rank", "alpha", "targets"]);
  checkInteger("lora: rank", rank, 1);
  if (checkAmount("lora: alpha", alpha) === 0) refuse("lora: alpha", "above 0", alpha);
  if (targets !== undefined && typeof targets !== "function") {
    refuse("lora: targets", "a function", targets);
  }
  const { native, handle } = graph.owned;
  const base = new Graph(native.graphWithFloatActivations(handle));
  try {
    const adapters: [number, Handle<"Variable">, Handle<"Variable">][] = [];
    for (const [name, { shape, products }] of pickTargets(base, targets)) {
      const [inputs, outputs] = shape;
      const down = layerVariable([rank, inputs], inputs);
      store.adopt(`${name}.lora_A`, down);
      const up = store.create(`${name}.lora_B`, zeros([outputs, rank]));
      for (const product of products) adapters.push([product, down.handle, up.handle]);
    }
    return new Graph(native.graphWithAdapters(base.owned.handle, adapters, alpha / rank));
  } catch (error) {
    for (const name of store.names()) store.get(name).dispose();
    throw error;
  } finally {
    base.dispose();
  }
}
