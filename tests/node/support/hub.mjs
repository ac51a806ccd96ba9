// A model hub on two origins, which redirects as Hugging Face's does: a large file to a signed URL of
// a store, under the hash of its contents, and a small one to a cache on the hub's own origin.

import { createHash } from "node:crypto";
import { externalTensor, FLOAT, model, node, typed } from "./protos.mjs";
import { serve } from "./server.mjs";

/** @typedef {import("node:http").ServerResponse} ServerResponse */

/** Adds the number in "weights.bin" to its input `x`. */
export const MODEL = model({
  inputs: [typed("x", FLOAT, [1])],
  initializers: [externalTensor("w", [1], { location: "weights.bin" })],
  nodes: [node("Add", ["x", "w"], ["y"])],
  outputs: ["y"],
});

/** The contents of such a file. */
export const weightsOf = (/** @type {number} */ number) =>
  Buffer.from(Float32Array.of(number).buffer);

const CORS = { "access-control-allow-origin": "*" };

/**
 * Serves `files` by their paths on the hub, such as "/mill/loom/resolve/main/onnx/model.onnx". Those
 * of the owner "private" need a token, and the models of the owner "small" come from the cache.
 * @param {Record<string, Uint8Array>} files
 * @param {Record<string, Uint8Array>} [strays] what else the store has, by path
 */
export async function serveHub(files, strays = {}) {
  /** @type {Parameters<typeof serve>[0]} */
  const stored = { ...strays };
  /** @type {Parameters<typeof serve>[0]} */
  const routes = {};
  const [store, hub] = [await serve(stored, CORS), await serve(routes, CORS)];
  let signatures = 0;

  for (const [path, contents] of Object.entries(files)) {
    const [, owner, repository] = path.split("/");
    const name = path.replace(/.*\//, "");
    const key = `/bridge/${owner}${repository}/${createHash("sha256").update(contents).digest("hex")}`;
    const cached = `/api/resolve-cache/models${path.replace("/resolve/main", "/0123abcd")}`;
    stored[key] = routes[cached] = contents;
    routes[path] = (/** @type {ServerResponse} */ response) => {
      if (owner === "private" && response.req.headers.authorization !== "Bearer token") {
        return response.writeHead(401, CORS).end();
      }
      if (owner === "small" && name.endsWith(".onnx")) {
        const location = `${cached}?${new URLSearchParams({ [path]: "", etag: '"1"' })}`;
        return response.writeHead(307, { ...CORS, location }).end();
      }
      const query = new URLSearchParams({
        "response-content-disposition": `inline; filename*=UTF-8''${name}; filename="${name}";`,
        Signature: `${signatures++}`,
      });
      return response.writeHead(302, { ...CORS, location: `${store.url}${key}?${query}` }).end();
    };
  }
  return {
    url: hub.url,
    close() {
      hub.close();
      store.close();
    },
  };
}
