// Opens files of any origin for reading by ranges. Their bytes stay outside the engine's memory.

import { callUser, messageOf, refuse, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { type Bytes, host } from "../base/host.js";
import { unlessAborted } from "../base/schedule.js";
import { KeptFiles, keepableRequest } from "./cache.js";
import { fromChunks, PieceWriter } from "./pieces.js";
import { forEachChunk } from "./streams.js";

/**
 * Where to read a file from: its bytes, a URL, a path in Node, a `Blob` or `File`, a `Request`, or
 * a `Response` or a promise of one.
 */
export type Source =
  ArrayBufferLike | ArrayBufferView | string | URL | Request | Response | Promise<Response> | Blob;

/** How far a load has come, over all the files that it has started to read. */
export interface Progress {
  /** The bytes that have arrived. */
  loaded: number;
  /** The bytes that are expected, or 0 while that is unknown. */
  total: number;
}

/** The size that a file has at least, to judge by its first bytes; 0 if they do not tell. */
export type SizeFromHead = (head: Uint8Array) => number;

/** What to call a source in a message. A query may hold a token, so it is left out. */
export function labelOf(source: Source, fallback: string): string {
  const location = locationOf(source);
  if (location === undefined || String(location).startsWith("data:")) return fallback;
  return String(location).replace(/\?.*/s, "");
}

/** The URL or path of a source, if it has one. */
export function locationOf(source: Source): string | URL | undefined {
  if (typeof source === "string" || source instanceof URL) return source;
  return ((isRequest(source) || isResponse(source)) && source.url) || undefined;
}

/** Whether a source is a request. */
export function isRequest(source: unknown): source is Request {
  return tagOf(source) === "Request";
}

/** Keeps the promises among some sources from failing as unhandled before their turn to be read. */
export function holdFailures(...sources: unknown[]): void {
  for (const source of sources) if (source instanceof Promise) source.catch(() => {});
}

/** Whether a source is a response. */
export function isResponse(source: unknown): source is Response {
  return tagOf(source) === "Response";
}

/** The first bytes of a file, which are enough to tell its format. */
export function headOf(bytes: Bytes): Uint8Array {
  const head = new Uint8Array(Math.min(bytes.size, 256));
  bytes.read(head, 0);
  return head;
}

/** Fails if a file is one of the things that commonly arrive in place of a binary. */
function expectBinary(bytes: Bytes, label: string): void {
  const text = new TextDecoder().decode(headOf(bytes));
  if (/^\s*<(!doctype html|!--|html|head|body|meta|title|script|h1)/i.test(text)) {
    const advice = "check the URL, and that the server has the file";
    throw new HeddleError("load-failed", `${label} is an HTML page: ${advice}`);
  }
  if (text.startsWith("version https://git-lfs")) {
    const advice = "fetch the file itself with `git lfs pull`";
    throw new HeddleError("load-failed", `${label} is a Git LFS pointer: ${advice}`);
  }
}

/** The error for a file that could not be read. */
export function unreadable(cause: unknown, label: string): HeddleError {
  if (cause instanceof HeddleError) return cause;
  return new HeddleError("load-failed", `could not read ${label}: ${messageOf(cause)}`, { cause });
}

/** The controllers of the loaders that have begun a transfer and are not yet closed. */
const transfers = new Set<AbortController>();

/** Makes every download that is under way fail. */
export function stopDownloads(): void {
  const reason = new HeddleError("disposed", "shutdown() ended the download");
  for (const controller of transfers) controller.abort(reason);
}

/** Opens the files of one load, reports their progress as one, and closes them together. */
export class Loader {
  readonly #signal: AbortSignal | undefined;
  readonly #onProgress: ((progress: Progress) => void) | undefined;
  readonly #cacheName: string | undefined;
  readonly #opened: Bytes[] = [];
  readonly #transfer = new AbortController();
  readonly #followed = new Set<AbortSignal>();
  readonly #onAbort = () => {
    for (const { aborted, reason } of this.#followed) if (aborted) this.#transfer.abort(reason);
  };
  #loaded = 0;
  /** The files in the cache, once one that can be kept has been opened. */
  kept: KeptFiles | undefined;

  constructor(signal?: AbortSignal, onProgress?: (progress: Progress) => void, cacheName?: string) {
    this.#signal = signal;
    this.#cacheName = cacheName;
    this.#onProgress = onProgress;
  }

  /** Fetches a source that is a URL or a request, awaits a promise, and gives any other back. */
  async request(source: Source, label: string): Promise<Source> {
    try {
      if (source instanceof Promise) return await unlessAborted(source, this.transferSignal());
      if (isRequest(source)) return await fetch(source, { signal: this.transferSignal(source) });
      if (typeof source !== "string" && !(source instanceof URL)) return source;
      return host.files?.pathOf(source) ?? (await fetch(source, { signal: this.transferSignal() }));
    } catch (error) {
      throw this.explain(error, label);
    }
  }

  /** Opens a file, downloading it if need be. */
  async open(source: Source, label: string, leastSize?: SizeFromHead): Promise<Bytes> {
    try {
      const [request, kept] = this.#cacheName ? await this.#lookUp(this.#cacheName, source) : [];
      const bytes = kept ?? (await this.#open(await this.request(source, label), label, leastSize));
      this.#opened.push(bytes);
      expectBinary(bytes, label);
      this.#report(bytes.size, bytes.size);
      this.#loaded += bytes.size;
      if (this.kept && request && !kept) {
        const signal = this.#transfer.signal;
        await unlessAborted(this.kept.write(request, bytes, signal), signal);
      }
      this.#signal?.throwIfAborted();
      return bytes;
    } catch (error) {
      throw this.explain(error, label);
    }
  }

  /** What to throw for an error that arose while reading a file. */
  explain(cause: unknown, label: string): unknown {
    const aborted = [this.#signal, this.#transfer.signal].find((signal) => signal?.aborted);
    return aborted ? aborted.reason : unreadable(cause, label);
  }

  close(): void {
    transfers.delete(this.#transfer);
    for (const signal of this.#followed) signal.removeEventListener("abort", this.#onAbort);
    for (const bytes of this.#opened.splice(0)) bytes.close?.();
  }

  /** A signal that follows the user's and a request's, and that {@link stopDownloads} aborts too. */
  transferSignal(request?: Request): AbortSignal {
    transfers.add(this.#transfer);
    for (const signal of [this.#signal, request?.signal]) {
      if (signal) this.#followed.add(signal);
      signal?.addEventListener("abort", this.#onAbort);
    }
    this.#onAbort();
    return this.#transfer.signal;
  }

  /** The request under which a source can be kept, if it can, and the file that the cache has. */
  async #lookUp(cacheName: string, source: Source): Promise<[Request?, Bytes?]> {
    const location = isRequest(source) ? source : !isResponse(source) && locationOf(source);
    const request = location && keepableRequest(location);
    if (!request) return [];
    const signal = this.transferSignal(request);
    this.kept ??= await unlessAborted(KeptFiles.open(cacheName, request), signal);
    const receive = (body: ReadableStream, length: number) => this.#download(body, true, length);
    return [request, await this.kept?.read(request, receive, signal)];
  }

  async #open(source: Source, label: string, leastSize?: SizeFromHead): Promise<Bytes> {
    if (typeof source === "string") return host.files!.open(source);
    if (ArrayBuffer.isView(source)) {
      return fromChunks([new Uint8Array(source.buffer, source.byteOffset, source.byteLength)]);
    }
    if (tagOf(source).endsWith("ArrayBuffer")) {
      return fromChunks([new Uint8Array(source as ArrayBuffer)]);
    }
    if (source instanceof Blob) return this.#download(source.stream(), false, source.size);
    if (!isResponse(source)) {
      refuse(label, "bytes, a URL, a path, a Request, a Response or a Blob", source);
    }
    if (!source.ok) {
      await source.body?.cancel();
      throw new Error(`the server answered ${source.status} ${source.statusText}`);
    }
    if (source.bodyUsed) throw new Error("the response has been read already");
    // The length of a compressed body is not that of the file. Another origin hides that it is one.
    const { headers } = source;
    const length = headers.has("content-encoding") ? 0 : Number(headers.get("content-length"));
    if (!source.body) return fromChunks([]);
    return this.#download(source.body, source.type !== "default", length, leastSize);
  }

  async #download(
    stream: ReadableStream<Uint8Array>,
    isFetched: boolean,
    length: number,
    leastSize?: SizeFromHead,
  ): Promise<Bytes> {
    let expected = length;
    const file = new PieceWriter();
    const write = (chunk: Uint8Array) => {
      if (file.size === 0) expected = Math.max(length, leastSize?.(chunk) ?? 0);
      file.write(chunk);
      const received = file.size;
      // A file that outgrows its expected size stays just short of complete until it has ended.
      if (received !== expected)
        this.#report(received, expected && Math.max(expected, received + 1));
    };
    await forEachChunk(stream, isFetched, this.transferSignal(), write);
    return file.finish();
  }

  #report(received: number, expected: number): void {
    const total = expected >= received ? this.#loaded + expected : 0;
    callUser("onProgress", () => this.#onProgress?.({ loaded: this.#loaded + received, total }));
  }
}
