// Source maps for the bundled scripts. They point at one copy of the TypeScript in dist/src/, since
// the workers repeat most modules and maps with the text inside would repeat it too.

import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { parseAst } from "rolldown/parseAst";
import { dist } from "./dist.mjs";
import { root } from "./paths.mjs";

/**
 * A place in a script: its column, and then, if it has a source, the index of that source, the line
 * and column there, and perhaps the index of a name.
 * @typedef {[column: number, ...origin: number[]]} Segment
 */

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * Hands the bundler each module with the map that tsc wrote, so that its own lead to TypeScript.
 * @type {import("rolldown").Plugin}
 */
export const withCompilerMaps = {
  name: "with-compiler-maps",
  load: (path) =>
    existsSync(`${path}.map`)
      ? { code: readFileSync(path, "utf8"), map: readFileSync(`${path}.map`, "utf8") }
      : null,
};

/** @param {string} text numbers in the base-64 form of variable length that source maps use */
function decodeNumbers(text) {
  return Array.from(text.matchAll(/[g-z0-9+/]*[A-Za-f]/g), ([digits]) => {
    const bits = [...digits].reduceRight(
      (sum, digit) => sum * 32 + (BASE64.indexOf(digit) & 31),
      0,
    );
    return bits & 1 ? -(bits >> 1) : bits >> 1;
  });
}

/** @param {number} number */
function encodeNumber(number) {
  let text = "";
  let bits = number < 0 ? 1 - 2 * number : 2 * number;
  for (; bits > 31; bits >>= 5) text += BASE64[32 + (bits & 31)];
  return text + BASE64[bits];
}

/**
 * The segments of each line. A map holds each number as its difference from the one before.
 * @param {string} mappings
 * @returns {Segment[][]}
 */
function decodeMappings(mappings) {
  const last = [0, 0, 0, 0, 0];
  const add = (/** @type {number} */ step, /** @type {number} */ i) => {
    last[i] = (last[i] ?? 0) + step;
    return last[i];
  };
  return mappings.split(";").map((line) => {
    last[0] = 0;
    const texts = line.match(/[^,]+/g) ?? [];
    return texts.map((text) => /** @type {Segment} */ (decodeNumbers(text).map(add)));
  });
}

/** @param {Segment[][]} lines */
function encodeMappings(lines) {
  const last = [0, 0, 0, 0, 0];
  const difference = (/** @type {number} */ number, /** @type {number} */ i) => {
    const step = number - (last[i] ?? 0);
    last[i] = number;
    return encodeNumber(step);
  };
  const encodeLine = (/** @type {Segment[]} */ segments) => {
    last[0] = 0;
    return segments.map((segment) => segment.map(difference).join("")).join(",");
  };
  return lines.map(encodeLine).join(";");
}

/**
 * Gives each top-level statement a line, since Node prints all of the line of an uncaught error.
 * @param {string} code
 * @param {Segment[][]} segmentsByLine
 * @returns {{ text: string, segments: Segment[] }[]}
 */
function inLines(code, segmentsByLine) {
  const statementEnds = parseAst(code).body.map(({ end }) => end);
  let offset = 0;
  return code.split("\n").flatMap((line, index) => {
    const cuts = statementEnds
      .map((end) => end - offset)
      .filter((at) => at > 0 && at < line.length);
    offset += line.length + 1;
    return [0, ...cuts].map((start, i) => {
      const end = cuts[i] ?? line.length;
      const inside = (segmentsByLine[index] ?? []).filter(([at]) => at >= start && at < end);
      return {
        text: line.slice(start, end),
        segments: inside.map(([at, ...origin]) => /** @type {Segment} */ ([at - start, ...origin])),
      };
    });
  });
}

/**
 * Writes a bundled script to dist/, with its map and the sources that the map names. Generated
 * code, which is Emscripten's glue and the shaders, has no source and stays unmapped.
 * @param {import("rolldown").OutputChunk} chunk
 */
export function writeScript({ fileName, code, map }) {
  const path = join(dist, fileName);
  const originals = (map?.sources ?? []).map((source) => join(dirname(path), source ?? ""));
  const written = originals.filter((original) => original.endsWith(".ts"));
  const sources = written.map((original) => {
    const copy = join(dist, "src", relative(join(root, "bindings/js"), original));
    cpSync(original, copy);
    return relative(dirname(path), copy).replaceAll(sep, "/");
  });

  const indices = originals.map((original) => written.indexOf(original));
  /** @type {(segment: Segment) => Segment} */
  const renumbered = ([column, source = -1, ...place]) => {
    const index = indices[source] ?? -1;
    return index < 0 ? [column] : [column, index, ...place];
  };
  /** @type {(segment: Segment, i: number, line: Segment[]) => boolean} */
  const saysMore = (segment, i, line) => segment.length > 1 || line[i - 1]?.length !== 1;
  const lines = inLines(code.trimEnd(), decodeMappings(map?.mappings ?? ""));
  const mappings = encodeMappings(
    lines.map(({ segments }) => segments.map(renumbered).filter(saysMore)),
  );

  const script = lines.map(({ text }) => `${text}\n`).join("");
  // A script that only passes on exports has nothing to map.
  if (sources.length === 0) return writeFileSync(path, script);
  const file = basename(path);
  writeFileSync(path, `${script}//# sourceMappingURL=${file}.map\n`);
  const names = map?.names ?? [];
  writeFileSync(`${path}.map`, JSON.stringify({ version: 3, file, sources, names, mappings }));
}
