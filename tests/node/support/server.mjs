// A web server for tests, on a free port of the loopback interface.

import { once } from "node:events";
import { createReadStream, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";

/** @type {Record<string, string>} */
const TYPES = {
  ".html": "text/html",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".json": "application/json",
  ".wasm": "application/wasm",
};

/** The headers that make a page cross-origin isolated. */
export const ISOLATED = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

/**
 * Serves `routes`, of which the first that matches counts. A path that ends in "/" maps to a folder;
 * any other maps to contents, or to a function of the response. `requests` lists the paths asked for.
 * @param {Record<string, string | Uint8Array | ((response: import("node:http").ServerResponse) => unknown)>} routes
 * @param {Record<string, string>} [headers]
 */
export async function serve(routes, headers = {}) {
  /** @type {string[]} */
  const requests = [];
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url ?? "/", "http://localhost");
    requests.push(pathname);
    const type = TYPES[extname(pathname)] ?? "application/octet-stream";
    const begin = (/** @type {number} */ length) =>
      response.writeHead(200, { "content-type": type, "content-length": length, ...headers });

    for (const [route, target] of Object.entries(routes)) {
      if (route.endsWith("/") && pathname.startsWith(route)) {
        const file = join(String(target), decodeURI(pathname.slice(route.length)));
        const stats = statSync(file, { throwIfNoEntry: false });
        if (stats?.isFile()) return createReadStream(file).pipe(begin(stats.size));
      } else if (route === pathname) {
        if (typeof target === "function") return target(response);
        return begin(Buffer.byteLength(target)).end(target);
      }
    }
    response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    url: `http://127.0.0.1:${port}`,
    requests,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
