// The base of every layer and network.

import { callUser, checkFlag, checkOptions, checkSignal } from "../base/check.js";
import { checkDevice, type Device } from "../base/device.js";
import type { GraphBuilder } from "../builder/builder.js";
import type { Value } from "../builder/value.js";
import { currentEngine } from "../engine/engine.js";
import { init } from "../engine/init.js";
import { failDisposed, Resource } from "../engine/owned.js";
import type { Graph } from "../graph/graph.js";
import { Variable } from "../graph/variable.js";
import {
  expectMatched,
  type LoadResult,
  loadVariables,
  matchEntries,
  type NamedVariables,
  saveVariables,
} from "../io/checkpoint.js";
import { SafetensorsReader } from "../io/safetensors.js";
import { nextWord } from "../tensor/fill.js";
import type { InputSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";
import { Claims, whenUnclaimed, whileClaimed } from "./claims.js";
import {
  type AnyTensor,
  checkFed,
  type Data,
  type Fed,
  type Like,
  mapTree,
  rootName,
  snapshot,
  type Tree,
} from "./data.js";
import { type Event, publish } from "./dynamic/history.js";
import { findMembers } from "./fields.js";
import { isInTraining, Pass, setMode } from "./mode.js";
import {
  DEVICE,
  FIELD_WATCH,
  frozen,
  INSPECT,
  inspectNewModules,
  isParameter,
  KEEPS_HISTORY,
  MEMBERS,
  type Member,
  noteOwner,
  PROGRAM,
  RELEASE,
  Survey,
  uninspected,
} from "./survey.js";
import { FieldWatch, unwatched } from "./tracing/field-watch.js";
import { type Program, programOf, Stage } from "./tracing/stage.js";
import { Tracer } from "./tracing/tracer.js";
import { traceForward } from "./tracing/user-code.js";
import { isTrainerEntry } from "./training/entries.js";

/** A module, whatever it takes and gives. */
export type AnyModule = Module<Data<Value>, Data<Value>>;

/** The options of a module's `toGraph`. */
export interface ModuleGraphOptions {
  /** Whether dropout is active and batch norms update their statistics. The default is false. */
  training?: boolean;
}

/** The options of a module's `run`. */
export interface ModuleRunOptions extends ModuleGraphOptions {
  /** Cancels the run. With a signal, the run yields to the event loop as it goes. */
  signal?: AbortSignal;
}

function isMember(value: object): value is Variable | AnyModule {
  return value instanceof Variable || value instanceof Module;
}

/**
 * The variables that a strict load needs. A file with no collected variable may be one of 0.1.0, so it
 * may lack those, except for parameters: these would pass for trained with their initial values.
 */
function requiredOf({ variables, collected }: Survey, file: SafetensorsReader): NamedVariables {
  const isInFile = (variable: Variable) => variables.get(variable)!.some((name) => file.has(name));
  if ([...collected].some(isInFile)) return [...variables];
  return [...variables].filter(([variable]) => !collected.has(variable) || isParameter(variable));
}

/**
 * The base class of layers and networks, like PyTorch's `nn.Module`. A subclass keeps its layers in
 * public fields, and implements `forward`.
 *
 * The variables and modules in those fields belong to it, under the field's name. So do those
 * inside arrays, plain objects, Maps, Sets and variable stores there.
 *
 * @example
 * ```ts
 * class Classifier extends Module {
 *   hidden = new Linear(784, 128);
 *   head = new Linear(128, 10);
 *
 *   forward(b: GraphBuilder, x: Value): Value {
 *     return this.head.forward(b, b.relu(this.hidden.forward(b, x)));
 *   }
 * }
 * const logits = await new Classifier().run(randn([32, 784]));
 * ```
 */
export abstract class Module<
  Input extends Data<Value> = Value,
  Output extends Data<Value> = Value,
> extends Resource {
  #device: Device = "cpu";
  #revision = 0;
  #isDisposed = false;
  #stage: Stage | undefined;
  readonly #claims = new Claims();
  readonly #watch = new FieldWatch(this);
  readonly #reference = new WeakRef(this as AnyModule);

  /** Makes a module that has no variables or children yet. */
  constructor() {
    super();
    uninspected.add(this.#reference);
  }

  /**
   * Adds the module's operators to a graph, and returns its output. It describes the computation,
   * and does not perform it.
   *
   * `run` calls it once for training and once for inference, and reuses the result for every input
   * shape. If it reads a size from a value's `shape`, it is called once for each shape instead.
   */
  abstract forward(b: GraphBuilder, x: Input): Output;

  /**
   * Whether `forward` should behave as in training. Inside `run`, `toGraph` or a trainer's step,
   * that call decides. With a builder of your own, it is false until you call `train()`.
   */
  get training(): boolean {
    return isInTraining(this.#self);
  }

  /**
   * Undoes `eval()` on this module and on all its descendants. `train(false)` is the same as
   * `eval()`.
   */
  train(isTraining = true): this {
    checkFlag("train: the mode", isTraining);
    setMode(this.#self, this.#survey().modules, isTraining);
    return this;
  }

  /**
   * Keeps this module and its descendants in inference mode, even while a module that contains it
   * is trained.
   */
  eval(): this {
    return this.train(false);
  }

  /** Sets the device that this module and its descendants run on. */
  to(device: Device): this {
    checkDevice(device);
    for (const module of this.#survey().modules) module[DEVICE] = device;
    return this;
  }

  /**
   * With `false`, freezes the weights of this module and its descendants, so that a trainer leaves
   * them alone. With `true`, the default, unfreezes them.
   */
  requiresGrad(flag = true): this {
    checkFlag("requiresGrad: the flag", flag);
    for (const variable of this.#survey().variables.keys()) {
      if (flag) frozen.delete(variable);
      else if (variable.trainable) frozen.add(variable);
    }
    return this;
  }

  /** Returns the variables that training updates, by dotted name. */
  parameters(): Map<string, Variable> {
    return this.#survey().parameters();
  }

  /** Returns the modules that this one contains directly. */
  children(): Module<Data<Value>, Data<Value>>[] {
    return this[MEMBERS]().flatMap(([, member]) => (member instanceof Module ? [member] : []));
  }

  /**
   * Makes the next run call `forward` again, in this module and in those that contain it. Changing
   * a public field does that automatically, so you need this only for a `#private` field or a
   * closure.
   */
  invalidate(): void {
    this.#revision++;
  }

  /**
   * Runs the module on tensors, in inference mode unless `training` is true. The input is copied
   * before this returns.
   */
  async run(
    x: Like<Input, AnyTensor>,
    options: ModuleRunOptions = {},
  ): Promise<Like<Output, Tensor>> {
    this.#expectAlive();
    const { signal, training = false } = checkOptions("run", options, ["signal", "training"]);
    const pass = new Pass(this.#self, checkFlag("run: training", training));
    checkSignal(signal);
    const fed = checkFed("the input", x as Tree<Fed>);
    const program = this[PROGRAM]();
    const events: Event[] = [];
    const settings = { pass, device: this.#device, signal, key: () => [nextWord(), nextWord()] };
    const walk = (input: Tree<Fed>) =>
      program.walk(input, {
        pass,
        events,
        signal,
        run: (stage, tensors) => stage.run(tensors, settings, events),
      });
    const walkLater = async () => {
      const input = snapshot(fed);
      await init();
      return walk(input);
    };
    const beginsNow = currentEngine() && program.whole;
    const output = await (beginsNow ? walk(fed) : whileClaimed(this.#survey().modules, walkLater));
    publish(events);
    return output as Like<Output, Tensor>;
  }

  /**
   * Returns the module as a graph that shares its variables, for a session or for export. It is in
   * inference mode unless `training` is true. A single input is named `input`, and a single output
   * `output`. The engine must be running: call `init()` first.
   *
   * @example
   * ```ts
   * await init();
   * const graph = new Linear(4, 2).toGraph({ dtype: "float32", shape: ["batch", 4] });
   * const bytes = await graph.toOnnx();
   * ```
   */
  toGraph(inputSpec: Like<Input, InputSpec>, options: ModuleGraphOptions = {}): Graph {
    const { training = false } = checkOptions("toGraph", options, ["training"]);
    const pass = new Pass(this.#self, checkFlag("toGraph: training", training));
    const survey = pass.during(() => this.#survey());
    const b = new Tracer({ buffers: survey.buffers, keepsHistory: false });
    try {
      const declare = (spec: InputSpec, name: string) => b.input(name, spec);
      const x = mapTree(inputSpec as Tree<InputSpec>, declare, rootName(inputSpec, "input"));
      const y = b.checkValues(
        this.#forwardName,
        traceForward(b, pass, [], () => this.#forward(b, x)),
      );
      b.commit();
      for (const [variable, [name]] of survey.variables) b.nameIfRead(name!, variable);
      return b.buildTree(y);
    } finally {
      b.dispose();
    }
  }

  /**
   * Returns every variable as the bytes of a safetensors file, including frozen weights and running
   * statistics.
   */
  async save(): Promise<Uint8Array<ArrayBuffer>> {
    return saveVariables([...this.#survey().variables]);
  }

  /**
   * Loads the variables from a safetensors file, such as a PyTorch `state_dict` or a trainer's
   * checkpoint. It converts among float16, bfloat16, float32 and float64.
   *
   * A missing or unexpected entry is an error. With `strict: false` it is only reported, as long as
   * some entry matches. If loading fails, no variable changes.
   */
  async load(
    bytes: ArrayBufferView | ArrayBuffer,
    options: { strict?: boolean } = {},
  ): Promise<LoadResult> {
    const { strict = true } = checkOptions("load", options, ["strict"]);
    checkFlag("load: strict", strict);
    const file = new SafetensorsReader(bytes);
    const survey = this.#survey();
    const variables = [...survey.variables];
    const entries = file.names().filter((name) => !isTrainerEntry(name));
    const result = matchEntries(variables, entries);
    const matchesNothing = result.missing.length === variables.length;
    if (matchesNothing) expectMatched(result);
    if (strict) expectMatched(matchEntries(requiredOf(survey, file), entries));
    loadVariables(variables, file);
    return result;
  }

  /**
   * Frees the module's compiled graphs, variables and children, except those that a trainer or
   * another module still uses.
   */
  dispose(): void {
    if (this.#isDisposed) return;
    inspectNewModules();
    new Survey([this.#self]);
    this.#isDisposed = true;
    whenUnclaimed(this, () => {
      this[RELEASE]();
      this.#claims.disposeUnshared();
    });
  }

  /** @internal */
  [RELEASE](): void {
    this.#stage?.dispose();
  }

  /** @internal */
  get [KEEPS_HISTORY](): boolean {
    return false;
  }

  /** @internal */
  get [DEVICE](): Device {
    return this.#device;
  }

  /** @internal */
  set [DEVICE](device: Device) {
    this.#device = device;
  }

  /** @internal */
  get [FIELD_WATCH](): FieldWatch {
    return this.#watch;
  }

  /** @internal */
  [MEMBERS](): Member[] {
    // A survey notices a change of members by itself.
    return unwatched(() => findMembers(this, isMember));
  }

  /** @internal */
  [INSPECT](): { members: Member[]; revision: number } {
    const members = this[MEMBERS]();
    if (uninspected.delete(this.#reference)) noteOwner(this.#self, members);
    if (this.#watch.takeChange()) this.#revision++;
    if (!this.#isDisposed) this.#claims.hold(members.map(([, member]) => member));
    return { members, revision: this.#revision };
  }

  /** @internal */
  [PROGRAM](): Program {
    this.#stage ??= new Stage(this.#forwardName, [this.#self], (b, x) => this.#forward(b, x));
    return programOf(this.#stage);
  }

  get #self(): AnyModule {
    return this as AnyModule;
  }

  get #forwardName(): string {
    return `the forward of ${this.constructor.name || "a Module"}`;
  }

  #forward(b: Tracer, x: Tree<Value>): Tree<Value> {
    return callUser(this.#forwardName, () => this.forward(b, x as Input));
  }

  #expectAlive(): void {
    if (this.#isDisposed) failDisposed("Module");
  }

  #survey(): Survey {
    this.#expectAlive();
    return new Survey([this.#self]);
  }
}
