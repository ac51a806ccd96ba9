// The models that can be timed. Each is named after its recipe in tests/models/recipes.

import { decoding, encoding, firstRun, manyRows, rowByRow, streaming } from "./workload.mjs";

/**
 * @typedef {object} Model
 * @property {string} title
 * @property {"suite" | "kernel" | "extra"} group The suite makes up the means, and an extra is
 *   timed only when it is named.
 * @property {import("./workload.mjs").Plan} plan what is done with it
 * @property {string[]} peers
 */

/**
 * @param {Model["group"]} group
 * @param {string} title
 * @param {{ plan?: Model["plan"], peers?: string[] }} [options] `peers` besides onnxruntime-web
 * @returns {Model}
 */
function model(group, title, { plan = firstRun, peers = [] } = {}) {
  return { title, group, plan, peers: ["onnxruntime-web", ...peers] };
}

/** The tree ensembles' titles, by recipe. */
export const ENSEMBLES = {
  sklearn_forest: "Random forest, 100 trees",
  sklearn_boosting: "Gradient boosting, 100 trees",
  lightgbm_ranges: "LightGBM, 300 trees",
  xgboost_classes: "XGBoost, 1,000 trees",
};

/**
 * What the section on trees times. The part of a name before the colon is its recipe.
 * @type {Record<string, Model>}
 */
export const TREE_RACES = Object.fromEntries(
  Object.entries(ENSEMBLES).flatMap(([recipe, title]) => [
    [`${recipe}:one`, model("extra", `${title}, one row`, { plan: rowByRow })],
    [`${recipe}:many`, model("extra", `${title}, 10,000 rows`, { plan: manyRows })],
  ]),
);

/** @param {string} name a key of MODELS or of TREE_RACES */
export const modelNamed = (name) => /** @type {Model} */ (MODELS[name] ?? TREE_RACES[name]);

/** @type {Record<string, Model>} */
export const MODELS = {
  mobilenet_v2: model("suite", "MobileNetV2, 224²", { peers: ["litert"] }),
  mobilenet_v3: model("suite", "MobileNetV3-Large, 224²"),
  efficientnet_b0: model("suite", "EfficientNet-B0, 224²"),
  resnet50: model("suite", "ResNet-50, 224²", { peers: ["litert"] }),
  unet: model("suite", "U-Net, 128²"),
  deeplab: model("suite", "DeepLabV3-MobileNetV3, 512²"),
  ocr_detector: model("suite", "PP-OCRv5 detector, 480 × 640"),
  ocr_recognizer: model("suite", "PP-OCRv5 recogniser, one line"),
  vit_tiny: model("suite", "ViT-Tiny, 224²"),
  minilm: model("suite", "MiniLM-L6, 128 tokens"),
  minilm_int8: model("suite", "MiniLM-L6 int8, 128 tokens"),
  whisper: model("suite", "Whisper tiny encoder, 30 s", { plan: encoding }),
  lstm: model("suite", "LSTM tagger, 128 tokens"),
  silero_vad: model("suite", "Silero VAD, a chunk", { plan: streaming }),
  wav2vec2: model("suite", "wav2vec 2.0 base, one sentence"),
  piper: model("suite", "Piper, one sentence"),
  kokoro: model("suite", "Kokoro, two words"),
  distilgpt2: model("suite", "DistilGPT2, a token", { plan: decoding }),
  smollm2_q4: model("suite", "SmolLM2-135M 4-bit, a token", { plan: decoding }),
  yolo: model("suite", "YOLO-style detector, 320²"),
  yolo_int8: model("suite", "YOLO-style detector, static int8, 320²"),
  matmul: model("kernel", "Matrix product, 1024²", { peers: ["tfjs", "jax-js"] }),
  resnet18: model("extra", "ResNet-18, 224²"),
  vit: model("extra", "ViT-Base, 224²"),
  detr: model("extra", "DETR, 320 × 480"),
  magika: model("extra", "Magika, one file"),
};
