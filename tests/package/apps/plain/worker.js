// Serves as a module worker, and as a service worker.

import { check } from "./check.js";
import * as generate from "./node_modules/heddle/dist/generate/index.js";
import * as heddle from "./node_modules/heddle/dist/index.js";
import * as media from "./node_modules/heddle/dist/media/index.js";
import * as nn from "./node_modules/heddle/dist/nn/index.js";
import * as ort from "./node_modules/heddle/dist/ort/index.js";

addEventListener("message", (event) => {
  const reply = (outcome) => (event.source ?? globalThis).postMessage(outcome);
  const done = check({ heddle, generate, media, ort, nn }, "model.onnx").catch(String).then(reply);
  event.waitUntil?.(done);
});
