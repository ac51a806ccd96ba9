// Variables by name, and checkpoints of them.

import { checkName, show } from "./check.js";
import { HeddleError } from "./error.js";
import { encodeSafetensors, SafetensorsReader } from "./safetensors.js";
import type { Tensor } from "./tensor.js";
import { type PendingWrite, Variable, type VariableOptions } from "./variable.js";

/** Variables under dotted names, such as "encoder.weight". */
export class VariableStore {
  /** By their full names. A namespace shares this with the store that it came from. */
  #variables = new Map<string, Variable>();
  #prefix = "";

  /** Makes a variable with a copy of the tensor. The name must be new. */
  create(name: string, initial: Tensor, options?: VariableOptions): Variable {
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
  async save(): Promise<Uint8Array> {
    // Every read begins now, so that no run comes between two of them.
    const reads = this.names().map(async (name) => [name, await this.get(name).read()] as const);
    return encodeSafetensors(new Map(await Promise.all(reads)));
  }

  /**
   * Gives each variable the value of its name in a safetensors file, whose other entries are
   * ignored. If one is missing or does not fit, no variable changes.
   */
  async load(bytes: ArrayBufferView | ArrayBuffer): Promise<void> {
    this.loadFrom(new SafetensorsReader(bytes));
  }

  /** @internal */
  loadFrom(file: SafetensorsReader): void {
    const names = this.names();
    const missing = names.filter((name) => !file.has(name));
    if (missing.length > 0) {
      const listed = missing.map((name) => show(name)).join(", ");
      throw new HeddleError("invalid-argument", `the checkpoint has no entry for ${listed}`);
    }
    const writes: PendingWrite[] = [];
    try {
      for (const name of names) {
        writes.push(this.get(name).prepareWrite(file.read(name), `the variable "${name}"`));
      }
      for (const write of writes) write.commit();
    } finally {
      for (const write of writes) write.dispose();
    }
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
