// An open model, as the page holds it.

import type { Engine } from "../shared/serve.ts";
import { Host } from "./host.ts";
import type { Original } from "./worker.ts";

/** A model in its worker. */
export interface Model {
  host: Host;
  engine: Engine;
  name: string;
  /** Tells it from other models, many of which are also called model.onnx. */
  key: string;
  /** What it was opened from. The sample has none. */
  files: File[];
  original: Original;
}

/** The files are at fault, so it is no use trying them again. */
export class BadFiles extends Error {}

const SAMPLE = "Untrained sample";

function modelAmong(files: File[]): File | undefined {
  if (files.length <= 1) return files[0];
  const models = files.filter(({ name }) => /\.onnx$/i.test(name));
  if (models.length === 1) return models[0];
  const found = models.length === 0 ? "None of these is" : `${models.length} of these are each`;
  throw new BadFiles(`Choose one model, with any files of its weights. ${found} an .onnx file.`);
}

/** Opens the ONNX file among `files`, or with none, the sample. */
export async function openModel(files: File[], signal: AbortSignal): Promise<Model> {
  const file = modelAmong(files);
  const others = files.filter((each) => each !== file);
  const name = file?.name ?? SAMPLE;

  const host = new Host((api) =>
    api.open(file, others).catch((error: Error) => {
      const reason = error.message.replace(/\.$/, "");
      throw new BadFiles(`Could not open ${name}: ${reason}. Choose an .onnx file.`);
    }),
  );
  const close = () => host.close();
  signal.addEventListener("abort", close);
  try {
    const { engine, original } = await host.start();
    return { host, engine, name, key: `${name} ${file?.size ?? 0}`, files, original };
  } finally {
    signal.removeEventListener("abort", close);
  }
}

/** Whether these files are meant for a model that lacks some of its weights. */
export function isAwaited(files: File[], model: Model | undefined): model is Model {
  const obstacle = model?.original.obstacle;
  const lacksWeights = obstacle !== undefined && "missing" in obstacle;
  return lacksWeights && !files.some(({ name }) => /\.onnx$/i.test(name));
}
