// Checks the direction of includes in src/: a folder may use only itself and the layers that it builds on.

import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { root } from "./paths.mjs";
import { Failure } from "./process.mjs";

/** From the lowest to the highest. */
const LAYERS = "base graph ops onnx passes autodiff runtime cpu webgpu api generate quantize".split(
  " ",
);

/** The engine builds natively too, so only this may see Emscripten's headers. */
const PLATFORM_FILES = /^src\/cpu\/micro\/simd/;
const PLATFORM_HEADERS = /^(emscripten|wasm_simd128\.h)/;

/**
 * The rules that one file breaks.
 * @param {string} file relative to the root
 */
function findViolations(file) {
  const folder = file.split("/")[1] ?? "";
  const layer = LAYERS.indexOf(folder);
  if (layer < 0) return [`${file}: not in one of the layers ${LAYERS.join(", ")}`];

  const includes = readFileSync(join(root, file), "utf8").matchAll(
    /^\s*#\s*include\s*([<"])(.+?)[>"]/gm,
  );
  return [...includes].flatMap(([, bracket, header = ""]) => {
    if (bracket === "<" && PLATFORM_HEADERS.test(header)) {
      return PLATFORM_FILES.test(file) ? [] : [`${file}: only the SIMD header may use <${header}>`];
    }
    const used = LAYERS.indexOf(posix.normalize(header).split("/")[0] ?? "");
    if (bracket === '"' && used < 0) return [`${file}: "${header}" is not a path from src/`];
    return used > layer ? [`${file}: ${folder}/ may not include "${header}", a higher layer`] : [];
  });
}

/** @param {string[]} files C++ files, relative to the root */
export function checkLayers(files) {
  const violations = files.filter((file) => file.startsWith("src/")).flatMap(findViolations);
  if (violations.length > 0) throw new Failure(violations.join("\n"));
}
