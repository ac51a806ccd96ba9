// `b.op` refuses a misspelt operator, and takes any other name. This file is compiled, and never run.

import type { GraphBuilder, OpName } from "heddle";

declare const b: GraphBuilder;
declare const anyName: string;
declare const builtIn: OpName;
declare const flag: boolean;

b.op("Softmax", [1]);
b.op("com.microsoft.QuickGelu", [1]);
b.op(flag ? "Relu" : "Selu", [1]);
b.op(builtIn, [1]);
b.op(anyName, [1]);
b.op(`Reduce${anyName}`, [1]);

// Operators that a program registers.
b.op("Cube", [1]);
b.op("Dot", [1]);
b.op("Relu6", [1]);
b.op<string>("Sinc", [1]);
b.op("Sinc", [1], {}, { domain: "com.example" });

// @ts-expect-error A letter is missing.
b.op("Softmx", [1]);
// @ts-expect-error A letter is added.
b.op("Softmaxx", [1]);
// @ts-expect-error A letter is wrong.
b.op("LayerNormalisation", [1], {}, { outputs: 1 });
// @ts-expect-error Two letters are swapped.
b.op("Rleu", [1]);
// @ts-expect-error The case is wrong.
b.op("Matmul", [1]);
// @ts-expect-error
b.op("add", [1]);
// @ts-expect-error One of the two is misspelt.
b.op(flag ? "Relu" : "Sigmod", [1]);
// @ts-expect-error
export const unknown: OpName = "Cube";
