// The forms in which data and errors pass between a page and the worker that runs its sessions.

import { messageOf } from "../base/check.js";
import { type ErrorCode, HeddleError } from "../base/error.js";
import type { Datum } from "../engine/parcel.js";
import { holdsMaps, type ValueMap } from "../tensor/maps.js";
import { Tensor } from "../tensor/tensor.js";

/** What the page calls an object in the worker. The page picks it, and never uses it twice. */
export type Key = number;

/** A call of one of the worker's methods. */
export interface Request {
  id: number;
  method: string;
  args: unknown[];
}

/** Its outcome. */
export type Reply = { id: number; result: unknown } | { id: number; failure: Failure };

/** An error. Cloning one would lose its class and its code. */
export interface Failure {
  code: ErrorCode;
  message: string;
}

/** A tensor that has lost its class on the way. */
export type BareTensor = Pick<Tensor, "dtype" | "shape" | "data">;

/** The same for any datum. */
export type BareDatum = BareTensor | BareTensor[] | ValueMap | ValueMap[] | null;

/** A feed: a datum, a tensor that the worker has kept, or why the page could not read it. */
export type SentFeed = { datum: BareDatum } | { key: Key } | { failure: Failure };

/** A file of a model: its path in Node, or else its bytes. */
export interface SentFile {
  label: string;
  contents: string | Uint8Array<ArrayBuffer>[];
}

/** Whatever was thrown, as it is sent. */
export function failureOf(error: unknown): Failure {
  const code = error instanceof HeddleError ? error.code : "internal";
  return { code, message: messageOf(error) };
}

/** The error that was sent. */
export function errorOf({ code, message }: Failure): HeddleError {
  return new HeddleError(code, message);
}

/** A datum with its tensors' class restored. */
export function revive(datum: BareDatum): Datum {
  if (holdsMaps(datum)) return datum;
  if (Array.isArray(datum)) return datum.map(revive) as Tensor[];
  return datum && new Tensor(datum.dtype, datum.shape, datum.data);
}

/** The buffers of all typed arrays in a message. Each is the message's own, and moves with it. */
export function buffersOf(message: unknown): ArrayBuffer[] {
  if (ArrayBuffer.isView(message)) return [message.buffer as ArrayBuffer];
  if (typeof message !== "object" || message === null) return [];
  return Object.values(message).flatMap(buffersOf);
}
