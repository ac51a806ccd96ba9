// The Python environments that export models and judge results. They are apart from each other
// where their pins conflict, or so that a new pin in one does not have every model exported again.

import { join } from "node:path";
import { installEnvironment } from "./install.mjs";

/**
 * @typedef {object} Environment
 * @property {string[]} packages from conda-forge
 * @property {string[]} wheels from PyPI
 * @property {boolean} [dependencies] whether pip also installs what the wheels need
 */

const UNDER_OPTIMUM = [
  "python=3.12",
  "pytorch=2.10=cpu*",
  "transformers=4.57",
  "accelerate",
  "onnx=1.21",
  "onnxscript=0.5",
  "onnxruntime=1.24=*cpu",
  "scipy",
  "pip",
];

/** @type {Record<string, Environment>} */
export const PYTHONS = {
  exporters: {
    packages: [
      "python=3.12",
      "pytorch=2.10=cpu*",
      "torchvision=0.25=cpu*",
      "transformers=5.17",
      "timm=1.0",
      "onnx=1.21",
      "onnxscript=0.5",
      "onnxruntime=1.24=*cpu",
      "scikit-image=0.26",
      "pip",
    ],
    // Their makers publish these two trained models only inside their Python packages.
    wheels: ["silero-vad==6.3", "magika==1.0.3"],
  },

  // Hugging Face's Optimum, which needs an older transformers.
  optimum: {
    packages: UNDER_OPTIMUM,
    wheels: ["optimum==2.1.0", "optimum-onnx==0.1.0"],
  },

  // What LoRA is held against, with Optimum to export the model.
  peft: {
    packages: UNDER_OPTIMUM,
    wheels: ["peft==0.22.0", "optimum==2.1.0", "optimum-onnx==0.1.0"],
  },

  // What the manual's recipes tell a reader to install, and what they are held against.
  manual: {
    packages: [...UNDER_OPTIMUM, "timm=1.0", "torchvision=0.25=cpu*", "pillow", "scikit-learn=1.7"],
    wheels: ["optimum==2.1.0", "optimum-onnx==0.1.0", "skl2onnx==1.20.0"],
  },

  // What frozen models are held against.
  judges: {
    packages: ["python=3.12", "onnx=1.21", "onnxruntime=1.24=*cpu", "sympy", "colorama", "pip"],
    wheels: ["onnxslim==0.1.98"],
  },

  // onnxruntime-genai's model builder, with the ONNX Runtime that has the operators that it writes.
  genai: {
    packages: [
      "python=3.12",
      "pytorch=2.10=cpu*",
      "transformers=5.17",
      "onnx=1.21",
      "onnx-ir",
      "pip",
    ],
    wheels: ["onnxruntime-genai==0.18.0", "onnxruntime==1.32.0", "onnxslim==0.1.98"],
    dependencies: true,
  },

  // Writes the benchmark's model for wllama.
  gguf: {
    packages: ["python=3.12", "pip"],
    wheels: ["gguf==0.19.0", "huggingface-hub==0.36.0"],
    dependencies: true,
  },

  // scikit-learn and the boosting libraries, with their converters.
  classical: {
    packages: ["python=3.12", "pip"],
    wheels: [
      "scikit-learn==1.7.2",
      "skl2onnx==1.20.0",
      "lightgbm==4.6.0",
      "xgboost-cpu==3.2.0",
      "onnxmltools==1.16.0",
      "pandas==2.3.3",
      "huggingface-hub==0.36.0",
      "onnx==1.21.0",
      "onnxruntime==1.32.0",
    ],
    dependencies: true,
  },

  // TensorFlow and PaddlePaddle, for which PyTorch's NumPy and protobuf are too new.
  frameworks: {
    packages: ["python=3.11", "pip", "setuptools"],
    wheels: [
      "tensorflow-cpu==2.15.1",
      "tf2onnx==1.17.0",
      "paddlepaddle==2.6.2",
      "paddle2onnx==1.2.11",
      "onnx==1.16.2",
      "onnxruntime==1.32.0",
      "numpy==1.26.4",
    ],
    dependencies: true,
  },
};

/**
 * The interpreter of one of those environments, which is installed if it is missing.
 * @param {string} name
 */
export function python(name) {
  const environment = PYTHONS[name];
  if (!environment) throw new Error(`there is no Python environment "${name}"`);
  const { packages, wheels, ...options } = environment;
  return join(installEnvironment(name, packages, wheels, options), "bin/python");
}
