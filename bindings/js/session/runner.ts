// A session's object in the engine, and the course of one run: its feeds are copied in, it is driven
// to its end, and its outputs are copied out. Whose turn it is to run is the session's business.

import { checkChoice, checkOptions, checkRecord, checkSignal } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { nextSlice, unlessAborted } from "../base/schedule.js";
import { gpus, takeTurn, whenFetched } from "../engine/gpu.js";
import type { Handle } from "../engine/native.js";
import { Owned } from "../engine/owned.js";
import { type Datum, Parcel } from "../engine/parcel.js";
import type { ValueSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";
import type { Gpu } from "../webgpu/gpu.js";
import { DeviceTensor } from "./device-tensor.js";
import type { Feeds } from "./feed.js";
import { checkNames, RUN_OPTIONS, type RunOptions } from "./options.js";
import { type Profile, profileOf } from "./profile.js";

const NO_NAMES: readonly string[] = [];

/** The attributes of a property that is made by assignment. */
const ORDINARY = { enumerable: true, writable: true, configurable: true };

/** How long a run records commands before it waits for the GPU, which bounds that one's queue. */
export const GPU_TURN_MILLISECONDS = 100;

/** A run whose feeds have been copied into `parcel`, which will hold its outputs too. */
export interface Run {
  readonly feeds: readonly string[];
  readonly outputs: readonly string[];
  readonly kept: readonly string[];
  readonly parcel: Parcel;
}

/** The inputs that take maps, by name. */
type MapInputs = ReadonlyMap<string, ValueSpec>;

function sameNames(a: readonly string[], b: readonly string[]): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

/** Copies the feeds that are not `undefined` into a parcel, and gives their names. */
export function pack(feeds: Feeds, parcel: Parcel, role: string, maps?: MapInputs): string[] {
  const names = Object.keys(checkRecord("the feeds", feeds));
  let count = 0;
  for (const name of names) {
    const feed = feeds[name];
    if (feed === undefined) continue;
    parcel.add(feed, role, name, maps?.get(name));
    names[count++] = name;
  }
  return count === names.length ? names : names.slice(0, count);
}

function keep(parcel: Parcel, index: number, name: string, gpu: Gpu | undefined): DeviceTensor {
  const layout = parcel.describe(index);
  if (!layout) {
    throw new HeddleError("unsupported", `"${name}" is no tensor, so it cannot stay on the device`);
  }
  const own = new Parcel("DeviceTensor");
  return own.complete(() => {
    own.share(parcel, index);
    return new DeviceTensor(layout.dtype, layout.shape, gpu?.place(own) ?? null, own);
  });
}

function disposeKept(results: object): void {
  for (const value of Object.values(results)) if (value instanceof DeviceTensor) value.dispose();
}

/** Each `Run` that it prepares goes to exactly one of its methods, which releases the parcel. */
export class Runner extends Owned<Handle<"Session">> {
  readonly gpu: Gpu | undefined;
  readonly #defaultOutputs: readonly string[];
  readonly #maps: MapInputs;
  /** The run whose names the engine last saw. */
  #selected: Run | undefined;
  /** An empty parcel, since making one costs more than a small run. */
  #spare: Parcel | undefined;

  constructor(handle: Handle<"Session">, gpu: Gpu | undefined, inputs: readonly ValueSpec[]) {
    super(handle, "Session");
    this.gpu = gpu;
    this.#maps = new Map(inputs.filter(({ key }) => key).map((input) => [input.name, input]));
    this.#defaultOutputs = this.complete(() => this.native.sessionDefaultOutputs(handle));
  }

  override dispose(): void {
    super.dispose();
    this.#spare?.dispose();
  }

  /** Checks the options, and copies the feeds as they are now. */
  prepare(feeds: Feeds, options?: RunOptions): Run {
    let outputs = this.#defaultOutputs;
    let kept = NO_NAMES;
    if (options !== undefined) {
      checkOptions("run", options, RUN_OPTIONS);
      if (options.outputs !== undefined) outputs = checkNames("outputs", options.outputs);
      if (options.keepOnDevice !== undefined)
        kept = checkNames("keepOnDevice", options.keepOnDevice);
      for (const name of kept) checkChoice("each of keepOnDevice", name, outputs);
    }
    const parcel = this.#takeParcel(this.gpu ?? gpus.backend?.current);
    try {
      return { feeds: pack(feeds, parcel, "feed", this.#maps), outputs, kept, parcel };
    } catch (error) {
      this.#returnParcel(parcel);
      throw error;
    }
  }

  /** Makes an initial state now, and gives the task that starts from it, which cannot fail. */
  prepareReset(initial: Feeds): () => void {
    const parcel = this.#takeParcel(undefined);
    try {
      const names = pack(initial, parcel, "state");
      if (!this.gpu) parcel.native.parcelFetch(parcel.handle);
      parcel.native.sessionPrepareState(this.handle, names, parcel.handle);
    } catch (error) {
      this.#returnParcel(parcel);
      throw error;
    }
    return () => {
      if (parcel.isAlive) parcel.native.sessionRestart(this.handle, parcel.handle);
      this.#returnParcel(parcel);
    };
  }

  /** Makes a whole run in the present task, and gives its outputs by name. */
  runAtOnce(run: Run): object {
    let results: object | undefined;
    try {
      this.#start(run);
      results = this.#advance(run, 0);
      if (results) return results;
      const message = "runSync cannot wait for a feed or a variable that is on the GPU: use run";
      throw new HeddleError("unsupported", message);
    } catch (error) {
      this.#abandon();
      throw error;
    } finally {
      this.#returnParcel(run.parcel, results !== undefined);
    }
  }

  /** Between turns, the event loop runs if there is a signal, and so does any GPU. */
  async runInTurns(run: Run, signal: AbortSignal | undefined): Promise<object> {
    let results: object | undefined;
    const advance = (milliseconds: number) => {
      checkSignal(signal);
      results = this.#advance(run, milliseconds);
    };
    try {
      checkSignal(signal);
      this.gpu?.expectUsable();
      await whenFetched(() => {
        // The CPU may need the elements of a feed or of a cache to start.
        this.#start(run);
        if (!this.gpu && !signal && !run.parcel.pending) advance(0);
      });
      await run.parcel.pending;
      while (!results) {
        const milliseconds = signal ? await nextSlice() : this.gpu ? GPU_TURN_MILLISECONDS : 0;
        const turn = Promise.resolve(takeTurn(() => advance(milliseconds)));
        // A GPU may take long over a turn. Its run has committed nothing yet, unlike the CPU's.
        await (this.gpu ? unlessAborted(turn, signal) : turn);
      }
      if (this.gpu) this.native.sessionCommit(this.handle, run.parcel.handle);
      return results;
    } catch (error) {
      disposeKept(results ?? {});
      this.#abandon();
      throw error;
    } finally {
      this.#returnParcel(run.parcel);
    }
  }

  /** Computes every value as the nodes were written. */
  async inspect({ feeds, parcel }: Run): Promise<Map<string, Tensor>> {
    try {
      if (parcel.pending) await parcel.pending;
      return await whenFetched(() => {
        const values = parcel.native.sessionInspect(this.handle, feeds, parcel.handle);
        return new Map(values.map((name, i) => [name, parcel.read(i) as Tensor]));
      });
    } finally {
      this.#returnParcel(parcel);
    }
  }

  /** Times each step. */
  async profile({ feeds, parcel }: Run): Promise<Profile> {
    this.#selected = undefined;
    let profiler: Owned<Handle<"Profiler">> | undefined;
    try {
      if (parcel.pending) await parcel.pending;
      const started = await whenFetched(() => {
        profiler = new Owned(
          this.native.profilerCreate(this.handle, feeds, parcel.handle),
          "Session",
        );
        return profiler;
      });
      for (;;) {
        const steps = await takeTurn(() => this.native.profilerResume(started.handle));
        if (steps) return profileOf(steps);
      }
    } finally {
      profiler?.dispose();
      this.#abandon();
      this.#returnParcel(parcel);
    }
  }

  #takeParcel(gpu: Gpu | undefined): Parcel {
    const parcel = this.#spare ?? new Parcel("Session");
    this.#spare = undefined;
    parcel.gpu = gpu;
    parcel.pending = undefined;
    return parcel;
  }

  #returnParcel(parcel: Parcel, isEmpty = false): void {
    if (this.#spare || !this.isAlive) {
      parcel.dispose();
    } else {
      if (!isEmpty) parcel.clear();
      this.#spare = parcel;
    }
  }

  #start(run: Run): void {
    const last = this.#selected;
    const isSelected =
      last !== undefined &&
      sameNames(last.feeds, run.feeds) &&
      sameNames(last.outputs, run.outputs) &&
      sameNames(last.kept, run.kept);
    if (!isSelected) this.#select(run);
    this.native.sessionStart(this.handle, run.parcel.handle);
  }

  #select(run: Run): void {
    const { native, handle } = this;
    native.sessionSelect(handle, run.feeds, run.outputs);
    for (const [i, name] of run.outputs.entries()) {
      if (run.kept.includes(name)) native.sessionKeep(handle, i);
    }
    this.#selected = run;
  }

  /**
   * Goes on with the run, as far as it can if `milliseconds` is 0, and gives its outputs if it is
   * done. Only with those in hand does it change state and variables, and it then empties the parcel.
   * On a GPU, which may yet fail to take a kept output from the CPU, that is left to the caller.
   */
  #advance(run: Run, milliseconds: number): object | undefined {
    const { native, handle } = this;
    const parcel = run.parcel.handle;
    if (!native.sessionResume(handle, parcel, milliseconds)) return undefined;
    const results = this.#collect(run);
    if (!this.gpu) native.sessionCommit(handle, parcel);
    return results;
  }

  #collect({ outputs, kept, parcel }: Run): object {
    const results: Record<string, Datum | DeviceTensor> = {};
    try {
      for (let i = 0; i < outputs.length; i++) {
        const name = outputs[i]!;
        const isKept = kept.length > 0 && kept.includes(name);
        const value = isKept ? keep(parcel, i, name, this.gpu) : parcel.read(i);
        // A model may call an output anything, and assigning to this name would set the prototype.
        if (name === "__proto__") Object.defineProperty(results, name, { value, ...ORDINARY });
        else results[name] = value;
      }
    } catch (error) {
      disposeKept(results);
      throw error;
    }
    return results;
  }

  /** Lets go of the feeds of a run that did not finish. */
  #abandon(): void {
    if (this.isAlive) this.native.sessionAbandon(this.handle);
  }
}
