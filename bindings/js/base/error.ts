/** The kind of failure that a {@link HeddleError} reports. Later releases may add codes. */
export type ErrorCode =
  | "not-initialized"
  | "invalid-argument"
  | "invalid-model"
  | "unsupported"
  | "shape-mismatch"
  | "missing-input"
  | "limit-exceeded"
  | "out-of-memory"
  | "load-failed"
  | "disposed"
  | "device-unavailable"
  | "device-lost"
  | "device-failed"
  | "callback-failed"
  | "internal";

/**
 * The error that every Heddle call fails with. Its message names the input, node or file at fault.
 *
 * The engine still works after any code but `internal`. An aborted call rejects with its signal's
 * reason instead.
 *
 * @example
 * ```ts
 * try {
 *   await Session.create("model.onnx");
 * } catch (error) {
 *   if (error instanceof HeddleError && error.code === "load-failed") console.log(error.message);
 *   else throw error;
 * }
 * ```
 */
export class HeddleError extends Error {
  /** Always `"HeddleError"`. */
  override readonly name = "HeddleError";
  /** The kind of failure. Branch on this, since the wording of a message may change. */
  readonly code: ErrorCode;

  /** Makes an error. `options.cause` is the error that led to it, if there was one. */
  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
