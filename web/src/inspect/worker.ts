// Holds one model. Another model gets another worker, so that the first one's memory is given back.

import { transfer } from "comlink";
import { type Feeds, freeze, type Graph, type QuantizeProgress, quantize, Session } from "heddle";
import { createQueue } from "../shared/queue.ts";
import { type Device, serve } from "../shared/serve.ts";
import { summarize } from "./graph/elements.ts";
import { type Survey, survey } from "./graph/outliner.ts";
import { loadedView, statedView } from "./graph/views.ts";
import { readModel } from "./opening.ts";
import { keyOf, type Recipe } from "./run/feeds.ts";
import { ambiguousIfs, locate } from "./run/steps.ts";
import { feedsOf, previewsOf } from "./run/tensors.ts";
import { median } from "./run/timing.ts";
import { sampleModel } from "./sample.ts";
import { lossOf } from "./shrink/loss.ts";
import type { Target, Version } from "./shrink/versions.ts";

const versions = new Map<Version, Survey & { graph: Graph }>();
let latest: { key: string; session: Session } | undefined;
/** The original's outputs, for the device and the feeds that were last measured. */
let reference: { key: string; outputs: Record<string, unknown> } | undefined;

function keep(version: Version, graph: Graph) {
  const surveyed = survey(loadedView(graph));
  versions.set(version, { ...surveyed, graph });
  return surveyed.outline;
}

/** Opens a model with any files of weights that it has, or without one, the sample. */
async function open(file: File | undefined, others: File[]) {
  const reading = await readModel(file ?? new Blob([(await sampleModel()) as BlobPart]), others);
  const { size, stated } = reading;
  if ("graph" in reading) {
    return { size, outline: keep("original", reading.graph), inputs: reading.graph.inputs };
  }
  const { obstacle } = reading;
  const { outline } = survey(statedView(stated), "unknown" in obstacle ? obstacle.unknown : []);
  return { size, outline, inputs: [], obstacle };
}

/** A version that the page has asked for before. A worker that replaces another makes it again. */
async function versionOf(version: Version) {
  if (version !== "original" && !versions.has(version)) {
    await (version === "frozen" ? freezeModel() : quantizeModel(version));
  }
  return versions.get(version)!;
}

async function readWeight(version: Version, item: number) {
  return summarize((await versionOf(version)).weights.get(item)!());
}

async function fileOf(graph: Graph) {
  // #region
  const bytes = await graph.toOnnx();
  // #endregion
  return bytes;
}

async function write(version: Version) {
  const bytes = await fileOf((await versionOf(version)).graph);
  return transfer(bytes, [bytes.buffer]);
}

async function freezeModel() {
  const { graph } = versions.get("original")!;
  // #region
  const { graph: frozen, stats } = await freeze(graph);
  // #endregion
  return { stats, size: (await fileOf(frozen)).length, outline: keep("frozen", frozen) };
}

async function quantizeModel(
  to: Target,
  tell?: (progress: QuantizeProgress) => void,
  signal = new AbortController().signal,
) {
  const { graph } = versions.get("original")!;
  const onProgress = (progress: QuantizeProgress) => void tell?.(progress);
  // #region
  const { graph: small, stats } = await quantize(graph, { to, onProgress, signal });
  // #endregion
  return { stats, size: (await fileOf(small)).length, outline: keep(to, small) };
}

const inTurn = createQueue();

/** Only the last session is kept, since each has a packed copy of the weights. So calls queue for it. */
function withSession<T>(
  version: Version,
  device: Device,
  signal: AbortSignal,
  use: (session: Session) => Promise<T>,
): Promise<T> {
  const key = `${version} ${device}`;
  return inTurn(async () => {
    signal.throwIfAborted();
    if (latest?.key !== key) {
      latest?.session.dispose();
      latest = undefined;
      const { graph } = await versionOf(version);
      // #region
      const session = await Session.create(graph, { device, signal });
      // #endregion
      latest = { key, session };
    }
    return use(latest.session);
  });
}

/** Which branch each If takes on these feeds, where its branches have nodes of the same names. */
async function waysTaken({ outline }: Survey, session: Session, feeds: Feeds, signal: AbortSignal) {
  const ways = new Map<number, boolean>();
  for (const [item, name] of ambiguousIfs(outline)) {
    const results = await session.run(feeds, { outputs: [name], signal });
    ways.set(item, results[name]!.data[0] === 1);
  }
  return ways;
}

function run(version: Version, device: Device, recipes: Recipe[], signal: AbortSignal) {
  return withSession(version, device, signal, async (session) => {
    const feeds = feedsOf(recipes);
    // #region
    const outputs = await session.run(feeds, { signal });
    const profile = () => session.profile(feeds);
    // #endregion
    const { steps, toTrace } = (await median(profile, signal)).result;
    const surveyed = versions.get(version)!;
    const ways = await waysTaken(surveyed, session, feeds, signal);
    const located = locate(surveyed.outline, steps, ways);
    return { steps: located, trace: toTrace(), outputs: previewsOf(outputs) };
  });
}

/** Times a version, and compares its outputs with the original's. The original is run again too. */
async function measure(version: Version, device: Device, recipes: Recipe[], signal: AbortSignal) {
  const key = `${device} ${keyOf(recipes)}`;
  const feeds = feedsOf(recipes);
  const runOnce = (session: Session) => session.run(feeds, { signal });
  if (reference?.key !== key) {
    reference = { key, outputs: await withSession("original", device, signal, runOnce) };
  }
  const expected = reference.outputs;
  return withSession(version, device, signal, async (session) => {
    const loss = lossOf(expected, await runOnce(session));
    const { ms } = await median(async () => void (await runOnce(session)), signal);
    return { loss, ms };
  });
}

const api = serve({ open, readWeight, run, freezeModel, quantizeModel, measure, write });

/** What the page can call. */
export type Api = typeof api;

/** A model as it was opened. */
export type Original = Awaited<ReturnType<typeof open>>;
/** A frozen or a quantised model. */
export type Variant = Awaited<ReturnType<typeof freezeModel | typeof quantizeModel>>;
/** What a run gives. */
export type Run = Awaited<ReturnType<typeof run>>;
/** A version's time, and what it lost. */
export type Measurement = Awaited<ReturnType<typeof measure>>;
