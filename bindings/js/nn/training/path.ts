// The way that one step takes through a module.
//
// JavaScript conditions need real tensors, so a module that has any is first rehearsed: its stages
// run one by one and change nothing. The step's plan then repeats those stages, with the same keys,
// and goes on to the gradients and the update. So a step is still all or nothing.

import type { Device } from "../../base/device.js";
import { HeddleError } from "../../base/error.js";
import type { Value } from "../../builder/value.js";
import { tensor } from "../../tensor/tensor.js";
import { type Fed, leavesOf, mapTree, type Tree } from "../data.js";
import type { Event } from "../dynamic/history.js";
import type { Pass } from "../mode.js";
import { idOf } from "../survey.js";
import type { Fragment } from "../tracing/fragment.js";
import type { Program, Stage } from "../tracing/stage.js";
import type { Tracer } from "../tracing/tracer.js";

/** What follows the step's key in that of its n-th stage. Random nodes append numbers from 0 up. */
function keySuffix(call: number): number {
  return -1 - call;
}

/** A way through a module. */
export interface Path {
  /** The same for paths that one plan can serve. */
  id(): string;
  /** What happened on the way, if that is known before the step. */
  readonly events?: readonly Event[];
  /** Adds the path's operators to a trace. */
  replay(b: Tracer, x: Tree<Value>): Tree<Value>;
}

/** A stage that a rehearsal ran, with what it took and gave. */
interface Call {
  readonly stage: Stage;
  readonly input: Tree<Fed>;
  readonly output: Tree<Fed>;
}

function apply(b: Tracer, fragment: Fragment, x: Tree<Value>, call: number) {
  const key = b.concat([b.key, tensor(Int32Array.of(keySuffix(call)))], 0);
  return fragment.apply(b, x, key);
}

/** The one path of a module that is a single stage. */
export function onlyPath(stage: Stage, input: Tree<Fed>, pass: Pass): Path {
  return {
    id: () => String(idOf(stage.fragmentFor(input, pass))),
    replay: (b, x) => apply(b, stage.fragmentFor(input, pass), x, 0),
  };
}

/** Finds the path that an input takes. Its tensors must be distinct objects. */
export async function rehearse(
  program: Program,
  input: Tree<Fed>,
  settings: { pass: Pass; device: Device; signal: AbortSignal | undefined; key: readonly number[] },
): Promise<Path> {
  const calls: Call[] = [];
  const traceOf = (call: Call) => call.stage.fragmentFor(call.input, settings.pass);
  const events: Event[] = [];
  const numbers = new Map<Fed, number>();
  const number = (tensors: Tree<Fed>) =>
    JSON.stringify(
      mapTree(tensors, (leaf: Fed) => {
        if (!numbers.has(leaf)) numbers.set(leaf, numbers.size);
        return numbers.get(leaf);
      }),
    );

  let wiring = number(input);
  const output = await program.walk(input, {
    pass: settings.pass,
    events,
    signal: settings.signal,
    async run(stage, tensors) {
      wiring += number(tensors);
      const key = () => [...settings.key, keySuffix(calls.length)];
      const results = await stage.run(tensors, { ...settings, key, isRehearsal: true }, events);
      calls.push({ stage, input: tensors, output: results });
      wiring += `>${number(results)} `;
      return results;
    },
    leavesEngine(what) {
      const message = `${what} is a plain function, which has no gradient: give it as { build }`;
      throw new HeddleError("unsupported", message);
    },
  });

  const replay = (b: Tracer, x: Tree<Value>) => {
    const values = new Map<Fed, Value>();
    const bind = (tensors: Tree<Fed>, traced: Tree<Value>) => {
      const leaves = leavesOf(traced);
      for (const [i, leaf] of leavesOf(tensors).entries()) values.set(leaf, leaves[i]!);
    };
    const traced = (tensors: Tree<Fed>) => mapTree(tensors, (leaf: Fed) => values.get(leaf)!);
    bind(input, x);
    for (const [i, call] of calls.entries()) {
      bind(call.output, apply(b, traceOf(call), traced(call.input), i));
    }
    return traced(output);
  };
  // A module may have changed while a condition was awaited, and `replay` has the present one.
  const traces = () => calls.map((call) => idOf(traceOf(call)));
  return { id: () => `${traces()} ${wiring}${number(output)}`, events, replay };
}
