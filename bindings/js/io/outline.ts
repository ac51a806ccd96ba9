// What an ONNX file states. A model that Heddle cannot load has that too.

import { checkOptions } from "../base/check.js";
import { unlessAborted } from "../base/schedule.js";
import { init } from "../engine/init.js";
import type { OnnxOutline } from "../graph/outline.js";
import type { Source } from "./bytes.js";
import { Download, type LoadOptions } from "./download.js";
import { Model } from "./model.js";

/**
 * Lists a model's nodes, and its operators with whether Heddle has each. It reads no weights and
 * infers no shapes, so it works on a model with an unknown operator or without its external data.
 *
 * @example
 * const { operators } = await outlineOnnx("model.onnx");
 * const missing = operators.filter(({ known }) => !known).map(({ op }) => op);
 */
export async function outlineOnnx(
  source: Source,
  options: Pick<LoadOptions, "onProgress" | "signal"> = {},
): Promise<OnnxOutline> {
  checkOptions("outlineOnnx", options, ["onProgress", "signal"]);
  const download = new Download(source, options);
  let model: Model | undefined;
  try {
    await unlessAborted(init(), download.signal);
    model = new Model(await download.openModel(), download.location);
    const externalData = await model.parse(download.signal);
    return { ...model.native.modelOutline(model.handle), externalData };
  } finally {
    model?.dispose();
    download.loader.close();
  }
}
