// Variables by name, and checkpoints of them.

import { checkName } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import {
  expectMatched,
  type LoadResult,
  loadVariables,
  matchEntries,
  type NamedVariables,
  saveVariables,
} from "../io/checkpoint.js";
import { SafetensorsReader } from "../io/safetensors.js";
import type { DType } from "../tensor/dtype.js";
import type { Tensor } from "../tensor/tensor.js";
import { Variable, type VariableOptions } from "./variable.js";

/**
 * A collection of variables with dotted names, such as `encoder.weight`, which can be saved and
 * loaded together.
 *
 * @example
 * ```ts
 * const store = new VariableStore();
 * store.namespace("encoder").create("weight", randn([8, 4]));
 * console.log(store.names()); // ["encoder.weight"]
 * await store.load(await store.save());
 * ```
 */
export class VariableStore {
  /** By their full names. A namespace shares this with the store that it came from. */
  #variables = new Map<string, Variable>();
  #prefix = "";

  /** Adds a variable that starts as a copy of `initial`, and returns it. The name must be new. */
  create<D extends DType>(
    name: string,
    initial: Tensor<D>,
    options?: VariableOptions,
  ): Variable<D> {
    if (this.find(name)) {
      const message = `there is already a variable named "${this.#prefix}${name}"`;
      throw new HeddleError("invalid-argument", message);
    }
    const variable = new Variable(initial, options);
    this.adopt(name, variable);
    return variable;
  }

  /** Returns the variable of this name. It fails if there is none. */
  get(name: string): Variable {
    const variable = this.find(name);
    if (variable) return variable;
    const message = `the store has no variable named "${this.#prefix}${name}"`;
    throw new HeddleError("invalid-argument", message);
  }

  /** Returns the names of the variables, in the order in which they were created. */
  names(): string[] {
    return [...this.#variables.keys()]
      .filter((name) => name.startsWith(this.#prefix))
      .map((name) => name.slice(this.#prefix.length));
  }

  /**
   * Returns a view of the variables whose names start with `prefix` and a dot. The view's methods
   * and its saved files leave that part out of the names.
   */
  namespace(prefix: string): VariableStore {
    const view = new VariableStore();
    view.#variables = this.#variables;
    view.#prefix = `${this.#prefix}${checkName("a namespace's prefix", prefix)}.`;
    return view;
  }

  /** Returns the current values as the bytes of a safetensors file. */
  async save(): Promise<Uint8Array<ArrayBuffer>> {
    return saveVariables(this.#named());
  }

  /**
   * Sets each variable from the entry of its name in a safetensors file, and reports the entries
   * that were not used. It converts among float16, bfloat16, float32 and float64. If an entry is
   * missing or does not fit, it fails and no variable changes.
   */
  async load(bytes: ArrayBufferView | ArrayBuffer): Promise<LoadResult> {
    const file = new SafetensorsReader(bytes);
    const variables = this.#named();
    const result = matchEntries(variables, file.names());
    // An empty store would load nothing at all.
    if (result.missing.length > 0 || variables.length === 0) expectMatched(result);
    loadVariables(variables, file);
    return result;
  }

  #named(): NamedVariables {
    return this.names().map((name) => [this.get(name), [name]]);
  }

  /** @internal */
  find(name: string): Variable | undefined {
    return this.#variables.get(this.#prefix + checkName("a variable's name", name));
  }

  /** @internal */
  adopt(name: string, variable: Variable): void {
    this.#variables.set(this.#prefix + name, variable);
  }
}
