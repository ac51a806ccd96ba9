// The model's files, from the Hugging Face hub the first time and from the Cache API after that.

import type { HeddleError } from "heddle";
import type { Device } from "../shared/serve.ts";

/** The model's page. */
export const REPOSITORY = "https://huggingface.co/Xenova/all-MiniLM-L6-v2";

/** Products of 8-bit integers have no shader, so the GPU gets the model in floats. */
export const MODELS = {
  cpu: { path: "onnx/model_quantized.onnx", description: "in 8 bits, 23 MB" },
  webgpu: { path: "onnx/model.onnx", description: "in floats, 90 MB" },
} satisfies Record<Device, object>;

/** The failures that another download would not mend. */
const NOT_THE_FILE: (HeddleError["code"] | undefined)[] = [
  "device-unavailable",
  "device-lost",
  "out-of-memory",
];

const urlOf = (path: string) => `${REPOSITORY}/resolve/main/${path}`;

/** A page that is not served securely has no caches, and a private window may refuse them. */
async function openCache(): Promise<Cache | undefined> {
  try {
    return await caches.open("heddle-demo");
  } catch {
    return undefined;
  }
}

/** Whether a file is on this device already. */
export async function isCached(path: string): Promise<boolean> {
  return Boolean(await (await openCache())?.match(urlOf(path)));
}

/** Gives a file to `read`. It is kept only while that succeeds, so a bad copy is not used again. */
export async function withFile<T>(
  path: string,
  signal: AbortSignal,
  read: (response: Response) => Promise<T>,
): Promise<T> {
  const cache = await openCache();
  const cached = await cache?.match(urlOf(path));
  try {
    if (cached) return await read(cached);
    const response = await fetch(urlOf(path), { signal });
    if (!response.ok) throw new Error(`the hub answered with status ${response.status}`);
    const copy = response.clone();
    const result = await read(response);
    // A full disk costs only another download.
    await cache?.put(urlOf(path), copy).catch(() => {});
    return result;
  } catch (error) {
    const { code, message } = error as Partial<HeddleError> & Error;
    if (signal.aborted || NOT_THE_FILE.includes(code)) throw error;
    await cache?.delete(urlOf(path));
    const cause = message.replace(/\.$/, "");
    throw new Error(`Could not load ${path} (${cause}). Check the connection, and search again.`);
  }
}
