// A DynamicGraph of image filters.

import { type GraphBuilder, tensor, type Value } from "heddle";
import { AvgPool2d, Conv2d, DynamicGraph, MaxPool2d, type Structure } from "heddle/nn";
import { type Device, serve } from "../shared/serve.ts";
import { type Filter, KERNELS, SIDE } from "./parts.ts";
import { LOOP_END, markLoops, replay } from "./path.ts";

/** What to run. */
export interface Request {
  structure: Structure;
  filter: Filter;
  pixels: Float32Array;
  device: Device;
}

/** A canvas has its limits, and "concat" in a loop doubles the width each time. */
const MOST_WIDTH = 16 * SIDE;

function convolution(filter: Filter): Conv2d {
  const module = new Conv2d(1, 1, 3, { padding: 1, bias: false });
  module.weight.write(tensor(KERNELS[filter], [1, 1, 3, 3]));
  return module;
}

function createNetwork(filter: Filter) {
  const mean = (b: GraphBuilder, x: Value) => b.reduceMean(x);
  // #region
  const net = new DynamicGraph()
    .addModule("filter", convolution(filter))
    .addModule("blur", new AvgPool2d(5, { stride: 1, padding: 2 }))
    .addModule("grow", new MaxPool2d(3, { stride: 1, padding: 1 }))
    .addCondition("dark", { build: (b, x) => b.lesser(mean(b, x), 0.3) })
    .addCondition("bright", { build: (b, x) => b.greater(mean(b, x), 0.5) })
    .addFunction("brighten", { build: (b, x) => b.mul(x, 1.4) })
    .addFunction("invert", { build: (b, x) => b.sub(1, x) })
    .addCombiner("max", { build: (b, xs) => xs.reduce((p, q) => b.max(p, q)) });
  // #endregion
  return net.addFunction(LOOP_END, { build: (_, x) => x });
}

let net: DynamicGraph | undefined;
/** What the network is set to. An edit compiles it again, and another input does not. */
const applied: { filter?: Filter; device?: Device; structure?: string } = {};

function configure({ structure, filter, device }: Request): DynamicGraph {
  net ??= createNetwork(filter);
  const json = JSON.stringify(structure);
  const isSwapped = filter !== applied.filter;
  const isEdited = json !== applied.structure;
  // #region
  if (isEdited) net.setGraph(structure);
  if (isSwapped) net.replaceModule("filter", convolution(filter));
  // #endregion
  if (isEdited) net.modifyGraph(markLoops);
  if (device !== applied.device) net.to(device);
  Object.assign(applied, { filter, device, structure: json });
  return net;
}

async function run(request: Request, signal: AbortSignal) {
  const net = configure(request);
  const image = tensor(request.pixels, [1, 1, SIDE, SIDE]);
  // #region
  const output = await net.run(image, { signal });
  const { history } = net;
  // #endregion
  const width = output.shape[3]!;
  if (width > MOST_WIDTH) throw new Error(`The result is ${width} pixels wide, too wide to show.`);
  const names = {
    Modules: net.moduleNames(),
    Functions: net.functionNames().filter((name) => name !== LOOP_END),
    Conditions: net.conditionNames(),
    Combiners: net.combinerNames(),
  };
  return {
    visits: replay(request.structure, history),
    path: history.filter(({ name }) => name !== LOOP_END),
    names,
    output: { width, values: output.data as Float32Array },
  };
}

/** What a run gives. */
export type Run = Awaited<ReturnType<typeof run>>;

const api = serve({ run });

/** What the page can call. */
export type Api = typeof api;
