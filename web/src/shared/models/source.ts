// Where a model comes from: the Hugging Face hub, or a folder that the visitor picks.

/** A model's ONNX files, by their paths in its repository or folder. */
interface Graphs {
  /** What the page calls the model. */
  name: string;
  model: string;
  encoder?: string | undefined;
}

/** A model on the hub. */
export interface HubModel extends Graphs {
  /** A sentence for the visitor. */
  about: string;
  repository: string;
  /** A commit, so that the sizes stay true and a kept file never goes stale. */
  revision: string;
  /** The bytes of each file that the page reads, by its path. */
  sizes: Record<string, number>;
}

/** A model in a folder. */
export interface FolderModel extends Graphs {
  /** The files that may hold its weights, by their paths from the folder of `model`. */
  beside: Record<string, File>;
  /** Its tokenizer and settings, by their names. */
  texts: Record<string, File>;
  /** Its ONNX files, by their paths. */
  graphs: Record<string, File>;
}

/** A model that a worker can load. */
export type ModelSource = HubModel | FolderModel;

/** Whether a model is on the hub. */
export const isOnHub = (source: ModelSource): source is HubModel => "repository" in source;

/** The model's page on the hub. */
export const pageOf = ({ repository }: HubModel) => `https://huggingface.co/${repository}`;

/** The URL of one of its files. */
export const urlOf = (hub: HubModel, path: string) =>
  `${pageOf(hub)}/resolve/${hub.revision}/${path}`;

/** The bytes of some of its files, which by default are all. */
export function sizeOf({ sizes }: HubModel, paths = Object.keys(sizes)): number {
  return paths.reduce((sum, path) => sum + sizes[path]!, 0);
}
