// What bindings/embind exposes. Call it only through an Engine, which turns failures into errors.
// The build checks these declarations against the binary; see bindings/embind/check-native.ts.

import type { ErrorCode } from "../base/error.js";
import type { OnnxOutline } from "../graph/outline.js";
import type { Seat } from "../pool-worker.js";
import type { ProfileStep } from "../session/profile.js";
import type { DType } from "../tensor/dtype.js";
import type { Dimension, ValueSpec } from "../tensor/spec.js";

/** An object in the engine's memory. */
export interface Handle<Kind extends string = string> {
  readonly kind?: Kind;
  delete(): void;
}

/** A file. `read` copies from it into the engine's memory, and tells whether that worked. */
export interface NativeSource {
  size: number;
  read(target: Uint8Array, offset: number): boolean;
  release(offset: number): boolean;
}

/** Builds a subgraph: appends the ids of its results, and tells whether that worked. */
export type NativeBody = (parameters: number[], results: number[]) => boolean;

/** What a custom operator's callback returns if it fails. */
export type NativeFailure = [code: string, message: string];

/** An attribute's name, the number of its kind, and its value. */
export type NativeAttribute = [name: string, kind: number, value: unknown];

/** A step of a compiled graph. */
export interface NativeStep {
  name: string;
  op: string;
  /** The types of its results, as text. */
  results: string[];
  view: boolean;
  deferred: boolean;
  /** The steps of an If's branches or of a Loop's body, by the name of the attribute. */
  bodies: Record<string, NativeStep[]>;
}

/** A node. A tensor attribute is given by its place in a parcel. */
export interface NativeNode {
  name: string;
  op: string;
  inputs: string[];
  outputs: string[];
  attributes: Record<
    string,
    number | string | number[] | string[] | { tensor: number } | { nodes: NativeNode[] }
  >;
}

/** What a generation has counted and timed. */
type NativeStats = Record<
  "promptTokens" | "reusedTokens" | "newTokens" | "promptMs" | "decodeMs",
  number
>;

type Parcel = Handle<"Parcel">;
type Builder = Handle<"Builder">;
type Decoder = Handle<"Decoder">;
type Generation = Handle<"Generation">;
type Graph = Handle<"Graph">;
type Gpu = Handle<"Gpu">;
type Model = Handle<"Model">;
type Quantizer = Handle<"Quantizer">;
type Session = Handle<"Session">;
type Variable = Handle<"Variable">;
type Names = readonly string[];

/** The exposed functions. */
export interface Native {
  usesRelaxedSimd(): boolean;
  usedBytes(): number;
  seedRandomOps(seed: number): void;

  poolOpen(threads: number, mayBlock: boolean): Seat[];
  poolClose(): void;

  layoutAddress(): number;
  parcelCreate(): Parcel;
  parcelClear(parcel: Parcel): void;
  parcelAddTensor(parcel: Parcel, dtype: number, rank: number): number;
  parcelSettleBools(parcel: Parcel): void;
  parcelAddLayout(parcel: Parcel, dtype: number, rank: number): void;
  parcelFetch(parcel: Parcel): void;
  parcelSetString(parcel: Parcel, element: number, value: string): void;
  parcelAddNone(parcel: Parcel): void;
  parcelJoinSequence(parcel: Parcel, count: number): void;
  parcelJoinMap(parcel: Parcel): void;
  parcelShare(parcel: Parcel, source: Parcel, index: number): void;
  parcelShareStart(parcel: Parcel, source: Parcel, rank: number, isLengthMajor: boolean): void;
  parcelDescribe(parcel: Parcel, index: number, item: number): number;
  parcelString(parcel: Parcel, index: number, item: number, element: number): string;

  builderCreate(): Builder;
  builderNodeCount(builder: Builder): number;
  builderInput(
    builder: Builder,
    name: string,
    dtype: number,
    shape: readonly Dimension[] | null,
    sequence: boolean,
    optional: boolean,
  ): number;
  builderConstant(builder: Builder, tensor: Parcel): number;
  builderDescribe(builder: Builder, id: number): ValueSpec;
  builderSetName(builder: Builder, id: number, name: string): void;
  builderFind(builder: Builder, name: string): number;
  builderNumberDType(builder: Builder, op: string, ids: number[], position: number): DType;
  builderOp(
    builder: Builder,
    op: string,
    ids: number[],
    attributes: NativeAttribute[],
    tensors: Parcel,
    outputCount: number,
    builtInOnly: boolean,
  ): number[];
  builderSetNodeName(builder: Builder, name: string): void;
  builderIf(builder: Builder, condition: number, yes: NativeBody, no: NativeBody): number[];
  builderLoop(
    builder: Builder,
    tripCount: number,
    condition: number,
    initial: number[],
    body: NativeBody,
  ): number[];
  builderScan(builder: Builder, initial: number[], sequences: number[], body: NativeBody): number[];
  builderRelyOnShapes(builder: Builder): void;
  builderVariable(builder: Builder, variable: Variable): number;
  builderAssign(builder: Builder, variable: Variable, id: number): void;
  builderCall(
    builder: Builder,
    graph: Graph,
    inputs: [string, number][],
    weights: [number, Variable][],
  ): number[];
  builderGradients(
    builder: Builder,
    y: number,
    wrt: number[],
    seed: number,
    fillsZeros: boolean,
  ): number[];
  builderEvaluate(builder: Builder, ids: number[], fed: number[], parcel: Parcel): void;
  builderBuild(builder: Builder, names: Names, ids: number[]): Graph;

  graphInputs(graph: Graph): ValueSpec[];
  graphOutputs(graph: Graph): ValueSpec[];
  graphNodeCount(graph: Graph): number;
  graphMetadata(graph: Graph): [key: string, value: string][];
  graphHasVariables(graph: Graph): boolean;
  graphNodes(graph: Graph, tensors: Parcel): NativeNode[];
  graphValues(graph: Graph): (ValueSpec & { producer: string | null; consumers: string[] })[];
  graphConstant(graph: Graph, name: string, tensors: Parcel): boolean;
  graphSubgraph(graph: Graph, node: number, attribute: string): Graph;
  graphWeights(graph: Graph, tensors: Parcel): { id: number; name: string }[];
  graphWithOutput(graph: Graph, name: string): Graph;
  graphPresents(graph: Graph): number[];
  graphWithFloatActivations(graph: Graph): Graph;
  graphWeightProducts(graph: Graph): {
    id: number;
    node: string;
    weight: string;
    inputs: number;
    outputs: number;
    isHead: boolean;
  }[];
  graphWithAdapters(graph: Graph, adapters: [number, Variable, Variable][], scale: number): Graph;
  graphDraws(graph: Graph): boolean;
  graphKeyRandomOps(graph: Graph, key: string): Graph;
  graphToString(graph: Graph): string;
  graphToDot(graph: Graph): string;
  graphFreeze(graph: Graph, switches: Record<string, boolean>, stats: object): Graph;
  graphWrite(
    graph: Graph,
    file: { reserve(size: number): boolean; write(bytes: Uint8Array): boolean },
    standard: boolean,
  ): { nodes: number; weightBytes: number };

  quantizerCreate(graph: Graph, to: number, blockSize: number): Quantizer;
  quantizerResume(quantizer: Quantizer, milliseconds: number, progress: object): boolean;
  quantizerWeights(quantizer: Quantizer): { name: string; shape: number[]; consumers: string[] }[];
  quantizerSkip(quantizer: Quantizer, weight: number): void;
  quantizerCalibrate(quantizer: Quantizer, names: Names, feeds: Parcel): void;
  quantizerConvert(quantizer: Quantizer): void;
  quantizerFinish(quantizer: Quantizer, stats: object): Graph;

  modelOpen(file: NativeSource): Model;
  modelParse(model: Model, milliseconds: number): string[] | null;
  modelOutline(model: Model): Omit<OnnxOutline, "externalData">;
  modelSupply(model: Model, files: NativeSource[], dims: [string, number][], lazily: boolean): void;
  modelRead(model: Model, milliseconds: number): Graph | null;

  compilationCreate(
    graph: Graph,
    consume: boolean,
    optimize: boolean,
    isFast: boolean,
    state: string[][] | null,
    gpu: Gpu | undefined,
  ): Handle<"Compilation">;
  compilationResume(compilation: Handle<"Compilation">, milliseconds: number): Session | null;
  sessionFork(session: Session): Session;
  sessionDefaultOutputs(session: Session): string[];
  sessionSelect(session: Session, feeds: Names, outputs: Names): void;
  sessionKeep(session: Session, output: number): void;
  sessionStart(session: Session, feeds: Parcel): void;
  sessionResume(session: Session, parcel: Parcel, milliseconds: number): boolean;
  sessionCommit(session: Session, parcel: Parcel): void;
  sessionAbandon(session: Session): void;
  sessionPrepareState(session: Session, names: Names, initial: Parcel): void;
  sessionRestart(session: Session, prepared: Parcel): void;

  decoderCompile(
    model: Graph,
    consumeModel: boolean,
    encoder: Graph | undefined,
    consumeEncoder: boolean,
    optimize: boolean,
    isFast: boolean,
    maxLength: number,
    gpu: Gpu | undefined,
  ): Handle<"DecoderCompilation">;
  decoderCompileResume(
    compilation: Handle<"DecoderCompilation">,
    milliseconds: number,
  ): Decoder | null;
  decoderFork(decoder: Decoder): Decoder;
  decoderReset(decoder: Decoder): void;
  decoderAbandon(decoder: Decoder): void;
  generationCreate(decoder: Decoder, request: object, names: Names, encode: Parcel): Generation;
  generationStart(generation: Generation, decoder: Decoder, showsScores: boolean): void;
  generationResume(generation: Generation, decoder: Decoder, milliseconds: number): boolean;
  generationScores(generation: Generation): Float32Array;
  generationPick(generation: Generation, decoder: Decoder): number;
  generationStats(generation: Generation): NativeStats;
  graphSizeConditions(graph: Handle<"Graph">, shapes: readonly (readonly number[])[]): number[];
  sessionInspect(session: Session, feeds: Names, parcel: Parcel): string[];
  profilerCreate(session: Session, feeds: Names, parcel: Parcel): Handle<"Profiler">;
  profilerResume(profiler: Handle<"Profiler">): ProfileStep[] | undefined;
  graphPlan(graph: Graph): {
    steps: NativeStep[];
    nearMisses: [fusion: string, reason: string, node: string][];
  };

  gpuCreate(driver: object, isInLibrary: (name: string) => boolean, capabilities: object): Gpu;
  gpuBytes(gpu: Gpu): number;
  gpuRecover(gpu: Gpu, turn: Handle<"Turn">): void;
  gpuEndTurn(gpu: Gpu): Handle<"Turn"> | null;
  gpuReadbackBuffer(turn: Handle<"Turn">): number;
  gpuReadbackBytes(turn: Handle<"Turn">): number;
  gpuReceive(
    gpu: Gpu,
    turn: Handle<"Turn">,
    copy: (address: number, offset: number, bytes: number) => boolean,
  ): boolean;
  gpuPlace(gpu: Gpu, parcel: Parcel, isBlank: boolean): number;
  graphGainsFromGpu(graph: Graph): boolean;

  variableCreate(initial: Parcel, trainable: boolean): Variable;
  variableRead(variable: Variable, parcel: Parcel): void;
  variableCopy(target: Variable, source: Variable): void;

  opRegister(name: string, callbacks: object, pure: boolean): number;
  opUnregister(registration: number): void;
  callOperands(parcel: Parcel): void;
  callAttributes(tensors: Parcel): NativeNode["attributes"];
  callGiveType(dtype: number, shape: readonly Dimension[] | null): void;
  callGiveTensors(results: Parcel): void;
  callGiveGraph(expansion: Graph): void;
}

/** An instance of the binary, as Emscripten's glue presents it. */
export interface NativeModule extends Native {
  /** Replaced whenever the heap grows. */
  readonly HEAPU8: Uint8Array;
  /** Called by a function that fails, before it returns. */
  onFailure?(code: ErrorCode, message: string): void;
}
