// The WGSL through which a shader reads and writes its tensors. For its operand and its result
// number k, it can use:
//
//   const HAS_INk: bool, HAS_OUTk: bool
//   fn loadk(i: u32) -> InK
//   fn quadk(i: u32, stride: u32) -> vec4<InK>            four elements from i on
//   fn storek(i: u32, x: OutK)
//   fn storeQuadk(i: u32, x: vec4<OutK>, count: u32)      the first `count`, at most four
//   fn wordk(i: u32) -> u32                               the stored bits
//   fn wordsk(i: u32) -> vec4u                            those of access i, repeated if fewer
//   outputk                                               the array itself
//
// Where the planner has promised that quads are aligned, adjacent and whole, each is one access.
// An absent tensor loads as zero and stores nothing. Its type is In0, unless the shader has an alias
// `Absentk` or `AbsentOutk`. `store0` and `storeQuad0` apply any epilogue.

import { type DType, dtypeInfo } from "../tensor/dtype.js";
import { declarations } from "./wgsl.js";

/** `Binding`, of src/webgpu/device/shader_use.h. */
export interface Binding {
  readonly dtype?: DType;
  readonly width: number;
  readonly repeats: boolean;
}

export interface Bindings {
  readonly reads: readonly Binding[];
  readonly terms: readonly Binding[];
  readonly writes: readonly Binding[];
  readonly program: string;
  readonly firstTermView: number;
}

const four = (item: (j: number) => string, separator = ", ") =>
  [0, 1, 2, 3].map(item).join(separator);

/** The bits of an element, the dtype as which the library handles it, and the words of an access. */
function layoutOf(dtype: DType, width: number): { bits: number; type: string; words: number } {
  const { bits } = dtypeInfo(dtype);
  // What shaders only move is as good as any unsigned integer of its width.
  const type = `decode_${dtype}` in declarations ? dtype : `uint${bits}`;
  return { bits, type, words: Math.ceil((bits * width) / 32) };
}

const itemOf = (words: number) => (words > 1 ? `vec${words}u` : "u32");

function input(k: string, dtype: DType, width: number, number: number): string[] {
  const { bits, type, words } = layoutOf(dtype, width);
  const perWord = 32 / bits;
  const word = words > 1 ? `input${k}[i / ${words}][i % ${words}]` : `input${k}[i]`;
  const stored =
    bits === 64
      ? `input${k}[i]`
      : bits === 32
        ? `word${k}(i)`
        : `extractBits(word${k}(i / ${perWord}), i % ${perWord} * ${bits}, ${bits})`;
  const quad =
    width === 4
      ? `decodeQuad_${type}(input${k}[i / 4])`
      : `vec4(${four((j) => `load${k}(i + ${j} * stride)`)})`;
  return [
    `@group(0) @binding(${number}) var<storage> input${k}: array<${itemOf(words)}>;`,
    `alias In${k} = ${type};`,
    `fn word${k}(i: u32) -> u32 { return ${word}; }`,
    `fn words${k}(i: u32) -> vec4u { return vec4u(input${k}[i]${words === 2 ? ".xyxy" : ""}); }`,
    `fn load${k}(i: u32) -> In${k} { return decode_${type}(${stored}); }`,
    `fn quad${k}(i: u32, stride: u32) -> vec4<In${k}> { return ${quad}; }`,
  ];
}

function absentInput(k: number, type: string): string[] {
  return [
    `fn load${k}(i: u32) -> ${type} { return ${type}(); }`,
    `fn quad${k}(i: u32, stride: u32) -> vec4<${type}> { return vec4<${type}>(); }`,
  ];
}

/** What an output is an array of, and the statements that store `x` as its element `i`. */
function storageOf(k: number, dtype: DType, isAtomic: boolean, halves: boolean): [string, string] {
  const { bits, type, words } = layoutOf(dtype, 1);
  const encoded = `encode_${type}(x)`;
  if (dtype === "float16" && halves) {
    // Rounded already, so the conversion is exact. Firefox lacks the bitcast to vec2<f16>.
    return ["f16", `output${k}[i] = f16(unpack2x16float(${encoded}).x);`];
  }
  if (bits >= 32 && !isAtomic) return [itemOf(words), `output${k}[i] = ${encoded};`];
  // Several threads share the word of a narrow element.
  const perWord = 32 / bits;
  const write = `let shift = i % ${perWord} * ${bits}; let word = &output${k}[i / ${perWord}];
    atomicAnd(word, ~(${2 ** bits - 1}u << shift)); atomicOr(word, ${encoded} << shift);`;
  return ["atomic<u32>", write];
}

function output(
  k: number,
  dtype: DType,
  width: number,
  number: number,
  storage: string[],
): string[] {
  const { type, words } = layoutOf(dtype, width);
  const [item, write] = storage;
  const array = `@group(0) @binding(${number}) var<storage, read_write> output${k}`;
  const writeQuad = `fn writeQuad${k}(i: u32, x: vec4<Out${k}>, count: u32)`;
  const alias = `alias Out${k} = ${type};`;
  if (width === 4) {
    return [
      `${array}: array<${itemOf(words)}>;`,
      alias,
      `${writeQuad} { output${k}[i / 4] = encodeQuad_${type}(x); }`,
    ];
  }
  return [
    `${array}: array<${item}>;`,
    alias,
    `fn write${k}(i: u32, x: Out${k}) { ${write} }`,
    `${writeQuad} { ${four((j) => `if (count > ${j}) { write${k}(i + ${j}, x[${j}]); }`, " ")} }`,
  ];
}

function stores(k: number, type: string, isPresent: boolean): string[] {
  return [
    `fn store${k}(i: u32, x: ${type}) { ${isPresent ? `write${k}(i, x);` : ""} }`,
    `fn storeQuad${k}(i: u32, x: vec4<${type}>, count: u32) { ${isPresent ? `writeQuad${k}(i, x, count);` : ""} }`,
  ];
}

/** The stores of the first result, which pass each element and its terms through the program. */
function epilogue({ terms, program, firstTermView }: Bindings): string[] {
  const list = (item: (k: number) => string) => terms.map((_, k) => `, ${item(k)}`).join("");
  const place = (k: number, i: string) => `locate(${firstTermView + k}, ${i})`;
  const quads = terms.map(({ width, repeats }, k) => {
    if (width === 4) return `let t${k} = quadTerm${k}(${place(k, "i")}, 1);`;
    if (repeats) return `let t${k} = vec4(loadTerm${k}(${place(k, "i")}));`;
    return `let t${k} = vec4(${four((j) => `loadTerm${k}(${place(k, `i + ${j}`)})`)});`;
  });
  const finished = four((j) => `finish(x[${j}]${list((k) => `t${k}[${j}]`)})`);
  return [
    `fn finish(x: f32${list((k) => `term${k}: InTerm${k}`)}) -> Out0 { ${program} }`,
    `fn store0(i: u32, x: f32) { write0(i, finish(x${list((k) => `loadTerm${k}(${place(k, "i")})`)})); }`,
    `fn storeQuad0(i: u32, x: vec4f, count: u32) { ${quads.join(" ")} writeQuad0(i, vec4(${finished}), count); }`,
  ];
}

/** The declarations for a use of a shader. It may mention only those that its dtypes allow. */
export function declareBindings(bindings: Bindings, shader: string, halves: boolean): string[] {
  const typeOfAbsent = (alias: string) => (shader.includes(`alias ${alias} `) ? alias : "In0");
  const parts: string[] = [];
  let number = 1;
  for (const [k, { dtype, width }] of bindings.reads.entries()) {
    parts.push(`const HAS_IN${k} = ${dtype !== undefined};`);
    parts.push(
      ...(dtype
        ? input(`${k}`, dtype, width, number++)
        : absentInput(k, typeOfAbsent(`Absent${k}`))),
    );
  }
  for (const [k, { dtype, width }] of bindings.terms.entries()) {
    parts.push(...input(`Term${k}`, dtype!, width, number++));
  }
  for (const [k, { dtype, width }] of bindings.writes.entries()) {
    parts.push(`const HAS_OUT${k} = ${dtype !== undefined};`);
    if (!dtype) {
      parts.push(...stores(k, typeOfAbsent(`AbsentOut${k}`), false));
      continue;
    }
    const storage = storageOf(k, dtype, shader.includes(`&output${k}[`), halves);
    parts.push(...output(k, dtype, width, number++, storage));
    parts.push(...(k === 0 && bindings.program ? epilogue(bindings) : stores(k, `Out${k}`, true)));
  }
  return [...parts, `const FAULT_BINDING = ${number};`];
}
