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

/** Variables under dotted names, such as "encoder.weight". */
export class VariableStore {
  /** By their full names. A namespace shares this with the store that it came from. */
  #variables = new Map<string, Variable>();
  #prefix = "";

  /** Makes a variable with a copy of the tensor. The name must be new. */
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

  /** The variable of this name. Fails if there is none. */
  get(name: string): Variable {
    const variable = this.find(name);
    if (variable) return variable;
    const message = `the store has no variable named "${this.#prefix}${name}"`;
    throw new HeddleError("invalid-argument", message);
  }

  /** The names, in the order of their creation. */
  names(): string[] {
    return [...this.#variables.keys()]
      .filter((name) => name.startsWith(this.#prefix))
      .map((name) => name.slice(this.#prefix.length));
  }

  /**
   * A view of the variables whose names begin with `prefix` and a dot. All its methods leave that
   * part out of the names, and so do its checkpoints.
   */
  namespace(prefix: string): VariableStore {
    const view = new VariableStore();
    view.#variables = this.#variables;
    view.#prefix = `${this.#prefix}${checkName("a namespace's prefix", prefix)}.`;
    return view;
  }

  /** The variables' current values, as a safetensors file. */
  async save(): Promise<Uint8Array<ArrayBuffer>> {
    return saveVariables(this.#named());
  }

  /**
   * Gives each variable the value of its name in a safetensors file, converting among floats of 16 bits
   * or more, and tells which entries were left over. If one is missing or does not fit, no variable changes.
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
