// Turns the WGSL files into a module; bindings/js/webgpu/wgsl.d.ts declares it.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { root } from "./paths.mjs";
import { Failure } from "./process.mjs";

const shaderFolder = join(root, "src/webgpu/shaders");

/**
 * The files of a folder by name, without comments and empty lines.
 * @param {string} folder
 * @returns {[string, string][]}
 */
function readFolder(folder) {
  const strip = (/** @type {string} */ text) =>
    text
      .replace(/ *\/\/.*/g, "")
      .replace(/\n+/g, "\n")
      .trim();
  return readdirSync(folder)
    .filter((name) => name.endsWith(".wgsl"))
    .map((name) => [basename(name, ".wgsl"), strip(readFileSync(join(folder, name), "utf8"))]);
}

/**
 * A declaration, once for each word of any `@each(T: a b)` before it.
 * @param {string} text
 * @returns {string[]}
 */
function instantiate(text) {
  const [header, letter, words = ""] = /^@each\((\w): (.*)\)\n/.exec(text) ?? [];
  if (!header) return [text];
  const variable = new RegExp(`(?<![A-Za-z0-9])${letter}(?![A-Za-z0-9])`, "g");
  return words
    .split(" ")
    .flatMap((word) => instantiate(text.slice(header.length).replace(variable, word)));
}

/**
 * A fused program may hold any fusible opcode, so the library needs a function for each.
 * @param {Record<string, string>} declarations
 */
function expectFusibleOpcodes(declarations) {
  const header = readFileSync(join(root, "src/passes/fuse/opcode.h"), "utf8");
  const rows = [...header.matchAll(/^ +X\((\w+), (\w+),/gm)];
  if (rows.length === 0) throw new Failure("src/passes/fuse/opcode.h no longer lists the opcodes.");
  for (const [, opcode, kind] of rows) {
    const name = `${opcode}_${kind === "Connective" ? "bool" : "float32"}`;
    if (kind !== "Unfused" && !(name in declarations)) {
      throw new Failure(`The opcode ${opcode} needs ${name} in src/webgpu/shaders/library.`);
    }
  }
}

/** The text of the module. */
export function bundleShaders() {
  /** @type {Record<string, string>} */
  const declarations = {};
  for (const [file, source] of readFolder(join(shaderFolder, "library"))) {
    // A declaration ends with `;` or `}`, and the next one starts without indentation.
    for (const text of source.split(/(?<=[;}])\n(?=[^\s}])/).flatMap(instantiate)) {
      const name = /\b(?:fn|const|alias|struct|var<.*?>) (\w+)/.exec(text)?.[1];
      if (!name || name in declarations) {
        throw new Failure(`${file}.wgsl: this declares nothing new: ${text}`);
      }
      declarations[name] = text;
    }
  }
  expectFusibleOpcodes(declarations);
  const families = readdirSync(shaderFolder).filter((name) => name !== "library");
  const shaders = Object.fromEntries(
    families.flatMap((name) => readFolder(join(shaderFolder, name))),
  );
  return Object.entries({ shaders, declarations })
    .map(([name, texts]) => `export const ${name} = ${JSON.stringify(texts)};\n`)
    .join("");
}
