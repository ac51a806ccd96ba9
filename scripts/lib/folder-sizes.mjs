// Which folders of the source the bytes of the binary and of the scripts come from.

import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { basename, dirname, join, relative } from "node:path";
import { root } from "./paths.mjs";

/** @typedef {Record<string, number>} Sizes */

/** Where scripts/bundle.mjs leaves the `Sizes` of each script that it writes. */
export const scriptSizesFile = join(root, "build/script-sizes.json");

/**
 * Adds up the bytes that have the same name.
 * @param {Iterable<[name: string, bytes: number]>} parts
 * @returns {Sizes}
 */
export function sumByName(parts) {
  /** @type {Sizes} */
  const sizes = {};
  for (const [name, bytes] of parts) sizes[name] = (sizes[name] ?? 0) + bytes;
  return sizes;
}

/**
 * The source folder of each object file in a CMake tree, by the object's name.
 * @param {string} tree
 */
function foldersOfObjects(tree) {
  /** @type {{ file: string, output: string }[]} */
  const commands = JSON.parse(readFileSync(join(tree, "compile_commands.json"), "utf8"));
  return new Map(
    commands.map(({ file, output }) => {
      // A unity file only includes the sources of one folder.
      const isUnity = file.startsWith(tree);
      const [, included] = (isUnity && /#include "(.+)"/.exec(readFileSync(file, "utf8"))) || [];
      return [basename(output), dirname(included ?? relative(root, file))];
    }),
  );
}

/**
 * The code and data of the development binary, from its link map. A release has none by folder, since
 * it is optimised as a whole. A template's code counts for the first folder that uses it.
 * @param {string} tree the CMake tree that has the binary
 */
export function binarySizes(tree) {
  const folders = foldersOfObjects(tree);
  const map = readFileSync(join(tree, "dev/heddle-relaxed.map"), "utf8");
  // What follows the initialised data is zeros, which take no bytes, and debugging information.
  const stored = map.slice(0, map.search(/ \.bss$/m));
  // A line has an address, an offset, a size, and then `object:(part)` or `archive(object):(part)`.
  const lines = stored.matchAll(/^ *\S+ +\S+ +([0-9a-f]+) {9}(\S.*?)\)?:\(/gm);
  return sumByName(
    Array.from(lines, ([, size = "", path = ""]) => {
      const other = path === "<internal>" ? "strings" : "system libraries";
      return [folders.get(path.replace(/.*[/(]/, "")) ?? other, Number.parseInt(size, 16)];
    }),
  );
}

/**
 * The folder that a source of a bundled script is in, or was generated from.
 * @param {string} module its path from dist/
 */
function folderOfModule(module) {
  if (module === "glue.js") return "Emscripten's glue";
  return module === "webgpu/wgsl.js" ? "src/webgpu/shaders" : join("dist", dirname(module));
}

/**
 * The characters of a bundled script, by its source map.
 * @param {import("rolldown").OutputChunk} chunk
 */
export function scriptSizes({ code, map, fileName }) {
  const sources = map && new SourceMap(JSON.parse(map.toString()));
  /** @type {(line: number, column: number) => [string, number]} */
  const characterAt = (line, column) => {
    const entry = sources?.findEntry(line, column) ?? {};
    if (!("originalSource" in entry && entry.originalSource)) return ["imports between scripts", 1];
    return [folderOfModule(join(dirname(fileName), String(entry.originalSource))), 1];
  };
  return sumByName(
    code.split("\n").flatMap((text, line) => Array.from(text, (_, i) => characterAt(line, i))),
  );
}
