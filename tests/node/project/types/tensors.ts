// A tensor's type follows its dtype. This file is compiled, and never run.

import {
  DeviceTensor,
  type DType,
  type ErrorCode,
  type Graph,
  HeddleError,
  type Nested,
  ones,
  rand,
  randn,
  type Scalar,
  type Session,
  type Tensor,
  type TensorData,
  tensor,
  Variable,
  VariableStore,
  zeros,
} from "heddle";
import type { Decoder } from "heddle/generate";
import type { Linear } from "heddle/nn";
import { typeOf } from "./type-of.js";

declare const session: Session;
declare const dtype: DType;

// The dtype is inferred from the data, unless the call names one.
typeOf(tensor(1)).is<Tensor<"float32">>();
typeOf(tensor([[1, 2]], [2, 1])).is<Tensor<"float32">>();
typeOf(tensor([])).is<Tensor<"float32">>();
typeOf(tensor([1n])).is<Tensor<"int64">>();
typeOf(tensor([true, false])).is<Tensor<"bool">>();
typeOf(tensor(["a"])).is<Tensor<"string">>();
typeOf(tensor(new Int32Array(2))).is<Tensor<"int32">>();
typeOf(tensor(new Uint8ClampedArray(2))).is<Tensor<"uint8">>();
typeOf(tensor(new Uint16Array(2), undefined, "float16")).is<Tensor<"float16">>();
typeOf(tensor([1], [1], "int64")).is<Tensor<"int64">>();
typeOf(tensor([1], [1], dtype)).is<Tensor>();
typeOf(tensor(JSON.parse("[1]"))).is<Tensor>();
typeOf([zeros([1]), ones([1]), rand([1]), randn([1])]).is<Tensor<"float32">[]>();
typeOf(zeros([1], "bool")).is<Tensor<"bool">>();
// @ts-expect-error The type that is wanted does not change the dtype that is made.
export const notInferred: Tensor<"int64"> = zeros([1]);
// @ts-expect-error
export const notConverted: Tensor<"int64"> = tensor([1]);
// @ts-expect-error There is no such dtype.
zeros([1], "float");

// The elements follow the dtype.
typeOf(zeros([1]).data).is<Float32Array>();
typeOf(zeros([1], "int64").data).is<BigInt64Array>();
typeOf(zeros([1], "float16").data).is<Uint16Array>();
typeOf(zeros([1], "int4").data).is<Uint8Array>();
typeOf(zeros([1], "string").data).is<string[]>();
typeOf(zeros([1]).toArray()).is<Nested<number>>();
typeOf(zeros([], "bool").toArray(0)).is<boolean>();
typeOf(zeros([1], "float16").toArray(1)).is<number[]>();
typeOf(zeros([1, 1], "int64").toArray(2)).is<bigint[][]>();
// @ts-expect-error Only the argument, which is checked, says how deep the arrays are.
export const rows: number[][] = zeros([1]).toArray();

// An output can be of any dtype until `as` has checked it.
const { y } = await session.run({ x: zeros([1]) });
typeOf(y.data).is<TensorData>();
typeOf(y.toArray()).is<Nested<Scalar>>();
typeOf(y.as("float32").data).is<Float32Array>();
const verdicts = y.as("float32").toArray(2);
typeOf(verdicts.map(([no, yes]) => yes > no)).is<boolean[]>();
// @ts-expect-error
export const unchecked: Tensor<"float32"> = y;
// @ts-expect-error
y.as("float");

// Whatever holds a tensor keeps its dtype.
declare const decoder: Decoder;
declare const buffer: NonNullable<DeviceTensor["gpuBuffer"]>;
const onDevice = DeviceTensor.fromGpuBuffer(buffer, { dtype: "int32", shape: [1] });
typeOf(await onDevice.read()).is<Tensor<"int32">>();
typeOf(await new Variable(zeros([1])).read()).is<Tensor<"float32">>();
typeOf(await new VariableStore().create("n", tensor(0n)).read()).is<Tensor<"int64">>();
typeOf(await decoder.logits([1])).is<Tensor<"float32">>();

// A type without a dtype takes any, and is what it was in 0.1.0.
export const anyTensors: Tensor[] = [zeros([1]), tensor(["a"]), y];
export const anyVariable: Variable = new Variable(tensor(0n));
export const anyOnDevice: DeviceTensor = onDevice;
export const casts = [y.data as Float32Array, y.toArray() as number[][]];
export const castsOfKnown = [zeros([1]).data as Float32Array, zeros([1]).toArray() as number[]];
new Variable(zeros([1])).write(y);

// Files go where the web's APIs want bytes.
declare const graph: Graph;
declare const layer: Linear;
export const files = new Blob([await graph.toOnnx(), await layer.save()]);

try {
  await session.run({});
} catch (error) {
  if (error instanceof HeddleError) typeOf(error.code).is<ErrorCode>();
}
