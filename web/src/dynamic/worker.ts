// A DynamicGraph of image filters.

import { type GraphBuilder, type Tensor, tensor, type Value } from "heddle";
import { AvgPool2d, Conv2d, DynamicGraph, MaxPool2d, type Structure } from "heddle/nn";
import { type Device, serve } from "../shared/serve.ts";
import { checkWidth, explain } from "./faults.ts";
import { type Filter, KERNELS, SIDE } from "./parts.ts";
import { LOOP_END, markLoops, replay } from "./path.ts";

/** What to run. */
export interface Request {
  structure: Structure;
  filter: Filter;
  pixels: Float32Array;
  device: Device;
}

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
  return net;
}

let net: DynamicGraph | undefined;
/** What the network is set to. An edit compiles it again, and another input does not. */
const applied: { filter?: Filter; device?: Device; structure?: string } = {};

function configure({ structure, filter, device }: Request): DynamicGraph {
  net ??= createNetwork(filter).addFunction(LOOP_END, { build: (_, x) => x });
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

/**
 * Throws what is wrong with a structure, if anything is. It is run as the visitor wrote it, since the
 * errors of the marked one would name the marker and count it in their paths.
 */
async function findFault({ structure, filter }: Request, image: Tensor, signal: AbortSignal) {
  const plain = createNetwork(filter).setGraph(structure);
  await plain
    .run(image, { signal })
    .catch((error) => Promise.reject(explain(error)))
    .finally(() => plain.dispose());
}

async function run(request: Request, signal: AbortSignal) {
  const net = configure(request);
  checkWidth(request.structure);
  const image = tensor(request.pixels, [1, 1, SIDE, SIDE]);
  try {
    // #region
    const output = await net.run(image, { signal });
    const { history } = net;
    // #endregion
    return {
      visits: replay(request.structure, history),
      path: history.filter(({ name }) => name !== LOOP_END),
      output: { width: output.shape[3]!, values: output.as("float32").data },
    };
  } catch (error) {
    await findFault(request, image, signal);
    throw error;
  }
}

/** The names that a structure may use. */
function names() {
  const net = createNetwork("edges");
  const found = {
    Modules: net.moduleNames(),
    Functions: net.functionNames(),
    Conditions: net.conditionNames(),
    Combiners: net.combinerNames(),
  };
  net.dispose();
  return found;
}

/** What a run gives. */
export type Run = Awaited<ReturnType<typeof run>>;

const api = serve({ names, run });

/** What the page can call. */
export type Api = typeof api;
