// Makes the source of a pipeline from a shader, the engine's description of one use of it, and those
// declarations of the library and of bindings.ts that it mentions. A shader's own declaration takes
// the place of the library's.
//
// A shader has either `fn element(i: u32)` or `fn cooperate(group: u32, thread: u32)` and THREADS.
// It reads its `Parameters` as `u.p`. Two attributes of blocks take a word that is defined:
//
//   @unroll(i, COUNT) { ... }    repeats the block with the constant `i` from 0 up to COUNT, so that
//                                arrays which it indexes stay in registers with any compiler
//   @when(FLAG) { ... }          drops the block unless FLAG is true; `@when(!FLAG)` if it is

import { type Bindings, declareBindings } from "./bindings.js";
import type { Variants } from "./variants.js";
import { declarations, shaders } from "./wgsl.js";

/** `ShaderUse`, of src/webgpu/device/shader_use.h. */
export interface ShaderUse extends Bindings {
  readonly shader: string;
  /** The replacement for each word of the shader's text that has one. */
  readonly defines: Readonly<Record<string, string>>;
  readonly checksIndices: boolean;
}

const WORD = /\b[A-Za-z_]\w*/g;
const DECLARED = /^(?:@.*? )?(?:fn|const|alias|struct|var<.*?>) (\w+)/gm;

/** Pairs of a text and the directive that a source must begin with if it contains that text. */
const DIRECTIVES = [
  ["<f16>", "enable f16;"],
  ["subgroup_size", "enable subgroups;"],
  // The compiler cannot see that a thread's number over SUBGROUP_SIZE is the same in its subgroup.
  [
    "subgroup_matrix",
    "enable chromium_experimental_subgroup_matrix; diagnostic(off, chromium.subgroup_matrix_uniformity);",
  ],
] as const;

const namesIn = (text: string) => Array.from(text.matchAll(DECLARED), (match) => match[1]!);

/** The position after the closing brace of the block that opens at `start`. */
function endOfBlock(text: string, start: number): number {
  let end = start + 1;
  for (let depth = 1; depth > 0; end++)
    depth += Number(text[end] === "{") - Number(text[end] === "}");
  return end;
}

function expandBlocks(text: string): string {
  const match = /@unroll\((\w+), (\d+)\) |@when\((!?\w+)\) /.exec(text);
  if (!match) return text;
  const [header, counter, count, flag] = match;
  const start = match.index + header.length;
  const end = endOfBlock(text, start);
  const body = expandBlocks(text.slice(start + 1, end));
  const blocks = counter
    ? Array.from({ length: Number(count) }, (_, i) => `{ const ${counter} = ${i}u;${body}`).join(
        "\n",
      )
    : flag === "true" || flag === "!false"
      ? `{${body}`
      : "";
  return text.slice(0, match.index) + blocks + expandBlocks(text.slice(end));
}

function entryOf(shader: string, { subgroupSize }: Variants): string {
  if (shader.includes("fn element(")) return "eachElement";
  return subgroupSize > 1 ? "eachWorkgroupOfSubgroups" : "eachWorkgroup";
}

/** The WGSL source of the pipeline for one use of a shader. */
export function link(use: ShaderUse, variants: Variants): string {
  const { subgroupSize, halves } = variants;
  const replacements = new Map(
    Object.entries({
      ...use.defines,
      SUBGROUP_SIZE: `${subgroupSize}u`,
      SUBGROUPS: `${subgroupSize > 1}`,
    }),
  );
  const define = (text: string) =>
    expandBlocks(text.replace(WORD, (word) => replacements.get(word) ?? word));

  const shader = shaders[use.shader]!;
  const bound = new Map(
    declareBindings(use, shader, halves).map((text) => [namesIn(text)[0], text]),
  );
  const parts = [define(shader), define(declarations[entryOf(shader, variants)]!)];
  const declared = new Set(parts.flatMap(namesIn));
  for (const part of parts) {
    for (const [word] of part.matchAll(WORD)) {
      const text = bound.get(word) ?? (isInLibrary(word) ? declarations[word] : undefined);
      if (text === undefined || declared.has(word)) continue;
      declared.add(word);
      parts.push(define(text));
    }
  }
  const source = parts.join("\n");
  const directives = DIRECTIVES.filter(([sign]) => source.includes(sign));
  return directives.map(([, directive]) => `${directive}\n`).join("") + source;
}

/** Whether the library declares this name. */
export const isInLibrary = (name: string) => Object.hasOwn(declarations, name);

/** The type of each binding, indexed by its binding number. */
export function bindingTypesOf(use: ShaderUse): GPUBufferBindingType[] {
  const present = (bindings: Bindings["reads"], type: GPUBufferBindingType) =>
    bindings.filter(({ dtype }) => dtype).map(() => type);
  return [
    "uniform",
    ...present([...use.reads, ...use.terms], "read-only-storage"),
    ...present(use.writes, "storage"),
    ...(use.checksIndices ? (["storage"] as const) : []),
  ];
}
