/** What kind of failure a {@link HeddleError} is. More may be added. */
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

/** Every failure of Heddle. The engine still works after any but `internal`. */
export class HeddleError extends Error {
  override readonly name = "HeddleError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
