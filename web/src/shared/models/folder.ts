// Finds the models in a folder. Optimum and onnxruntime-genai write all of a model's files side by
// side. A clone from the hub has several ONNX files in onnx/, below their tokenizer.

import type { FolderModel } from "./source.ts";

/** What a page needs of a folder. */
export interface Needs {
  hasEncoder: boolean;
  /** The tokenizer's and settings' files that it cannot do without. */
  texts: string[];
}

/** The parts of a model that do not choose tokens, or that cannot read a prompt. */
const NO_DECODER = /encoder|embed_tokens|with_past/;

/** Files of quantised weights come first, since they load and run fastest. */
const PREFERRED = [/_(q4|int4)\./, /_q4f16\./, /_(quantized|int8)\./, /(model|merged)\./, /./];

const list = new Intl.ListFormat("en", { type: "disjunction" });

const folderOf = (path: string) => path.slice(0, path.lastIndexOf("/") + 1);
const nameOf = (path: string) => path.slice(folderOf(path).length);

/** Lower is better. A decoder that is not merged has no cache, so it is slow. */
function rankOf(path: string): number {
  const name = nameOf(path);
  const isSlow = /^decoder_model(?!_merged)/.test(name);
  return PREFERRED.findIndex((pattern) => pattern.test(name)) + (isSlow ? PREFERRED.length : 0);
}

/** The encoder beside a decoder, with the same kind of weights if there is one. */
function encoderOf(decoder: string, graphs: string[]): string | undefined {
  const twin = nameOf(decoder).replace("decoder", "encoder").replace("_merged", "");
  const encoders = graphs.filter((path) => path.startsWith(`${folderOf(decoder)}encoder`));
  const named = (name: string) => encoders.find((path) => nameOf(path) === name);
  return named(twin) ?? named("encoder_model.onnx") ?? encoders[0];
}

function modelAt(model: string, encoder: string | undefined, files: [string, File][]): FolderModel {
  const home = folderOf(model);
  const within = files.filter(([path]) => path.startsWith(home));
  // Of two files with one name, the nearer comes later and wins.
  const above = files
    .filter(([path]) => /\.(json|jinja)$/.test(path) && home.startsWith(folderOf(path)))
    .sort(([a], [b]) => a.length - b.length);
  return {
    name: model.split("/")[0]!,
    model,
    encoder,
    beside: Object.fromEntries(within.map(([path, file]) => [path.slice(home.length), file])),
    texts: Object.fromEntries(above.map(([path, file]) => [nameOf(path), file])),
    graphs: Object.fromEntries(within.filter(([path]) => path === model || path === encoder)),
  };
}

/** The models among the files of a picked folder, best first. It throws what is missing if none is whole. */
export function findModels(picked: File[], { hasEncoder, texts }: Needs): FolderModel[] {
  const files = picked
    .map((file): [string, File] => [file.webkitRelativePath, file])
    .filter(([path]) => !path.includes("/.git/"));
  const folder = files[0] ? `The folder “${files[0][0].split("/")[0]}”` : "The folder";
  const graphs = files.map(([path]) => path).filter((path) => path.endsWith(".onnx"));
  if (graphs.length === 0) {
    throw new Error(`${folder} has no .onnx file. Choose one with a model exported to ONNX.`);
  }

  const decoders = graphs.filter((path) => !NO_DECODER.test(nameOf(path)));
  const models = decoders
    .sort((a, b) => rankOf(a) - rankOf(b) || a.localeCompare(b))
    .map((path) => modelAt(path, encoderOf(path, graphs), files));
  if (models.length === 0) {
    const wanted = hasEncoder ? "decoder_model_merged.onnx" : "model.onnx";
    throw new Error(`${folder} has no decoder, such as ${wanted}.`);
  }

  const suitable = models.filter(({ encoder }) => hasEncoder || !encoder);
  if (suitable.length === 0) {
    throw new Error(`${folder} has a model with an encoder, and this page runs only decoders.`);
  }
  const missingFrom = (model: FolderModel) => [
    ...(hasEncoder && !model.encoder ? ["encoder_model.onnx"] : []),
    ...texts.filter((name) => !model.texts[name]),
  ];
  const whole = suitable.filter((model) => missingFrom(model).length === 0);
  if (whole.length > 0) return whole;
  const [best] = suitable as [FolderModel];
  throw new Error(`${folder} has ${nameOf(best.model)}, but no ${list.format(missingFrom(best))}.`);
}
