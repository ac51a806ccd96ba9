// Makes the source of a pipeline from a shader, the engine's description of one use of it, and those
// declarations of the library that these mention.
//
// A shader has either `fn element(i: u32)` or `fn cooperate(group: u32, thread: u32)` and THREADS.
// It reads its `Parameters` as `u.p`. For its operand and its result number k, it is given:
//
//   fn loadk(i: u32) -> InK          const HAS_INk: bool       inputk, the array of words
//   fn storek(i: u32, x: OutK)       const HAS_OUTk: bool      outputk
//
// An absent one loads as zero and stores nothing. Its type is In0, unless the shader has an alias
// `Absentk` or `AbsentOutk`. `store0` applies any epilogue.

import { type DType, dtypeInfo } from "../dtype.js";
import { declarations, shaders } from "./wgsl.js";

const WORD = /\b[A-Za-z_]\w*/g;
const DECLARED = /^(?:fn|const|alias|struct|var<\w+>) (\w+)/gm;

/** The bits of an element, and the dtype as which the library handles it. */
function layoutOf(dtype: string): { bits: number; type: string } {
  const { bits } = dtypeInfo(dtype as DType);
  // What shaders only move is as good as any unsigned integer of its width.
  return { bits, type: `decode_${dtype}` in declarations ? dtype : `uint${bits}` };
}

function input(name: string, index: string, dtype: string, binding: number): string {
  const { bits, type } = layoutOf(dtype);
  const perWord = 32 / bits;
  const stored =
    bits >= 32
      ? `${name}[i]`
      : `extractBits(${name}[i / ${perWord}], i % ${perWord} * ${bits}, ${bits})`;
  return `
@group(0) @binding(${binding}) var<storage> ${name}: array<${bits === 64 ? "vec2u" : "u32"}>;
alias In${index} = ${type};
fn load${index}(i: u32) -> ${type} { return decode_${type}(${stored}); }`;
}

/** What an output is an array of, and the statements that store `x` as its element `i`. */
function storageOf(name: string, dtype: string, isAtomic: boolean, halves: boolean): string[] {
  const { bits, type } = layoutOf(dtype);
  const encoded = `encode_${type}(x)`;
  if (dtype === "float16" && halves) {
    // Rounded already, so the conversion is exact. Firefox lacks the bitcast to vec2<f16>.
    return ["f16", `${name}[i] = f16(unpack2x16float(${encoded}).x);`];
  }
  if (bits >= 32 && !isAtomic) return [bits === 64 ? "vec2u" : "u32", `${name}[i] = ${encoded};`];
  // Several threads share the word of a narrow element.
  const perWord = 32 / bits;
  const write = `let shift = i % ${perWord} * ${bits}; let word = &${name}[i / ${perWord}];
    atomicAnd(word, ~(${2 ** bits - 1}u << shift)); atomicOr(word, ${encoded} << shift);`;
  return ["atomic<u32>", write];
}

function output(
  k: number,
  dtype: string,
  binding: number,
  shader: string,
  halves: boolean,
): string {
  const { type } = layoutOf(dtype);
  const [word, write] = storageOf(`output${k}`, dtype, shader.includes(`&output${k}[`), halves);
  return `
@group(0) @binding(${binding}) var<storage, read_write> output${k}: array<${word}>;
alias Out${k} = ${type};
fn write${k}(i: u32, x: ${type}) { ${write} }`;
}

/** The declarations that bind the tensors, in the order in which the engine gives them. */
function interfaceOf(lines: string[], shader: string, halves: boolean): string {
  const [reads = [], terms = [], writes = []] = lines.map((line) => line.match(WORD) ?? []);
  const [firstView, program] = [Number(lines[3]), lines[4]];
  const absent = (alias: string) => (shader.includes(`alias ${alias} `) ? alias : "In0");
  let binding = 1;
  let source = halves && lines[2]?.includes("float16") ? "enable f16;" : "";
  for (const [k, dtype] of reads.entries()) {
    source += `\nconst HAS_IN${k} = ${dtype !== "absent"};`;
    source +=
      dtype === "absent"
        ? `\nfn load${k}(i: u32) -> ${absent(`Absent${k}`)} { return ${absent(`Absent${k}`)}(); }`
        : input(`input${k}`, `${k}`, dtype, binding++);
  }
  for (const [k, dtype] of terms.entries()) {
    source += input(`inputTerm${k}`, `Term${k}`, dtype, binding++);
    source += `\nfn term${k}(i: u32) -> InTerm${k} { return loadTerm${k}(locate(${firstView + k}, i)); }`;
  }
  for (const [k, dtype] of writes.entries()) {
    source += `\nconst HAS_OUT${k} = ${dtype !== "absent"};`;
    if (dtype === "absent") {
      source += `\nfn store${k}(i: u32, x: ${absent(`AbsentOut${k}`)}) {}`;
      continue;
    }
    source += output(k, dtype, binding++, shader, halves);
    source +=
      k === 0 && program
        ? `\nfn finish(i: u32, x: f32) -> Out0 { ${program} }
fn store0(i: u32, x: f32) { write0(i, finish(i, x)); }`
        : `\nfn store${k}(i: u32, x: Out${k}) { write${k}(i, x); }`;
  }
  return `${source}\nconst FAULT_BINDING = ${binding};\n`;
}

/** The lines are the shader's name, its defines, three lists of dtypes, a view, and a program. */
function link(description: string, halves: boolean): string {
  const [name = "", defines = "", ...lines] = description.split("\n");
  const replacements = new Map(
    defines.split(" ").map((pair) => pair.split("=") as [string, string]),
  );
  const define = (text: string) => text.replace(WORD, (word) => replacements.get(word) ?? word);

  const shader = shaders[name] ?? "";
  const entry = shader.includes("fn element(") ? "eachElement" : "eachWorkgroup";
  const main = declarations[entry]?.replace(entry, "main");
  const parts = [define(`${interfaceOf(lines, shader, halves)}${shader}\n${main}`)];
  const declared = new Set(Array.from(parts[0]!.matchAll(DECLARED), (match) => match[1]));
  for (const part of parts) {
    for (const [word] of part.matchAll(WORD)) {
      if (declared.has(word) || !Object.hasOwn(declarations, word)) continue;
      declared.add(word);
      parts.push(define(declarations[word]!));
    }
  }
  return parts.join("\n");
}

/** The engine's ShaderLibrary, for a device that has `shader-f16` or lacks it. */
export const libraryFor = (halves: boolean) => ({
  has: (name: string) => Object.hasOwn(declarations, name),
  link: (description: string) => link(description, halves),
});
