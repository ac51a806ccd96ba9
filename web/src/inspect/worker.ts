// Holds one model. Another model gets another worker, so that the first one's memory is given back.

import {
  type Feed,
  freeze,
  type Graph,
  HeddleError,
  loadOnnx,
  manualSeed,
  ones,
  rand,
  type Scalar,
  Session,
  Tensor,
  tensor,
  type ValueSpec,
} from "heddle";
import { shapeText } from "../shared/format.ts";
import { type Device, serve } from "../shared/serve.ts";
import { type Sizes, shapeWith } from "./feeds.ts";
import { outlineOf } from "./outline.ts";
import { sampleModel } from "./sample.ts";

/** Which of the model's two graphs. */
export type Version = "original" | "frozen";

/** The most elements of a weight that the page gets. */
const MOST_ELEMENTS = 100_000;
const PREVIEWED = 6;

const graphs = new Map<Version, Graph>();
let latest: { key: string; session: Promise<Session> } | undefined;

/** Opens a model with any files of weights that it has, or without one, the sample. */
async function open(model: File | undefined, others: File[]) {
  const file = model ?? (await sampleModel());
  const externalData = Object.fromEntries(others.map((other) => [other.name, other]));
  try {
    // #region
    const graph = await loadOnnx(file, { externalData });
    // #endregion
    graphs.set("original", graph);
    return outlineOf(graph);
  } catch (error) {
    if (!(error instanceof HeddleError)) throw error;
    const advice = "choose that file together with the model";
    throw new Error(error.message.replace("pass it in externalData", advice));
  }
}

async function freezeModel() {
  const graph = graphs.get("original")!;
  // #region
  const { graph: frozen, stats } = await freeze(graph);
  // #endregion
  graphs.set("frozen", frozen);
  return { outline: outlineOf(frozen), stats };
}

async function compile(graph: Graph, device: Device): Promise<Session> {
  // #region
  const session = await Session.create(graph, { device });
  // #endregion
  return session;
}

/** Only the last session is kept, since each has a packed copy of the weights. */
function sessionOf(version: Version, device: Device): Promise<Session> {
  const key = `${version} ${device}`;
  if (latest?.key === key) return latest.session;
  latest?.session.then(
    (old) => old.dispose(),
    () => {},
  );
  latest = { key, session: compile(graphs.get(version)!, device) };
  return latest.session;
}

/** The first elements of a tensor, decoded. */
function head({ data, dtype, size }: Tensor, limit: number): Scalar[] {
  const length = Math.min(size, limit);
  if (length === 0) return [];
  // Some types pack several elements in a byte.
  const stored = data.slice(0, Math.ceil((length * data.length) / size));
  return tensor(stored, [length], dtype).toArray() as Scalar[];
}

async function readWeight(version: Version, device: Device, name: string) {
  const session = await sessionOf(version, device);
  const weight = (await session.run({}, { outputs: [name] }))[name]!;
  return { size: weight.size, values: Float64Array.from(head(weight, MOST_ELEMENTS), Number) };
}

/** Random floats, or else ones, which are valid as tokens, as a mask and as a count. */
function makeUp(input: ValueSpec, sizes: Sizes): Feed {
  if (input.optional) return null;
  if (input.sequence) return [];
  const shape = shapeWith(input, sizes);
  if (input.dtype !== "string")
    return (/float/.test(input.dtype) ? rand : ones)(shape, input.dtype);
  return tensor(Array.from(ones(shape).data as Float32Array, String), shape, "string");
}

function preview(name: string, result: unknown) {
  if (!(result instanceof Tensor)) {
    return {
      name,
      type: Array.isArray(result) ? `a sequence of ${result.length}` : "none",
      values: "",
    };
  }
  const shown = head(result, PREVIEWED).map((x) => (typeof x === "number" ? +x.toPrecision(4) : x));
  const values = [...shown, ...(result.size > PREVIEWED ? ["…"] : [])].join(", ");
  return { name, type: `${result.dtype}, ${shapeText(result.shape)}`, values };
}

async function run(version: Version, device: Device, sizes: Sizes, signal: AbortSignal) {
  const session = await sessionOf(version, device);
  manualSeed(1);
  const feeds = Object.fromEntries(session.inputs.map((each) => [each.name, makeUp(each, sizes)]));
  // #region
  const outputs = await session.run(feeds, { signal });
  const { steps, toTrace } = await session.profile(feeds);
  // #endregion
  const previews = Object.entries(outputs).map(([name, result]) => preview(name, result));
  return { steps, trace: toTrace(), outputs: previews };
}

/** What a run gives. */
export type Run = Awaited<ReturnType<typeof run>>;

async function exportFrozen() {
  const frozen = graphs.get("frozen")!;
  // #region
  const bytes = await frozen.toOnnx();
  // #endregion
  return bytes;
}

const api = serve({ open, freezeModel, readWeight, run, exportFrozen });

/** What the page can call. */
export type Api = typeof api;
