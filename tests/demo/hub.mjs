// A stand-in for the Hugging Face hub, and the small models of fixtures/ as files and folders.

import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { serve } from "../node/support/server.mjs";

const FIXTURES = join(import.meta.dirname, "fixtures");
const ANY_ORIGIN = { "access-control-allow-origin": "*" };

/** The files of a small model by their names, and what is `expected` of it. */
export function fixture(name) {
  const unpack = (file) => [
    file.slice(0, -3),
    gunzipSync(readFileSync(join(FIXTURES, name, file))),
  ];
  return {
    files: Object.fromEntries(readdirSync(join(FIXTURES, name)).map(unpack)),
    expected: JSON.parse(readFileSync(join(FIXTURES, `${name}.json`), "utf8")),
  };
}

/** Writes files into a new folder of this name, and gives its path. */
export function folderOf(t, name, files) {
  const parent = mkdtempSync(join(tmpdir(), "heddle-demo-"));
  t.after(() => rmSync(parent, { recursive: true }));
  for (const [path, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(parent, name, path)), { recursive: true });
    writeFileSync(join(parent, name, path), contents);
  }
  return join(parent, name);
}

/**
 * Serves a repository as the hub does. One origin redirects a small file to its own cache, and an
 * ONNX file to a store on another origin, which knows files only by their hashes. Both allow other
 * origins by CORS alone, and send no Cross-Origin-Resource-Policy.
 *
 * `prepare` sends a browser's requests for the repository here. `asked` lists the files asked for.
 * Each function in `mishaps` answers one request to the store, in place of the file.
 */
export async function serveHub(t, repository, files) {
  const [asked, mishaps, atHub, atStore] = [[], [], {}, {}];
  function send(response, contents, headers) {
    response.writeHead(200, { "content-length": contents.length, ...headers }).end(contents);
  }
  const corsFor = ({ req }) => ({
    "access-control-allow-origin": req.headers.origin,
    "access-control-expose-headers": "X-Repo-Commit,ETag,X-Linked-Size,X-Linked-ETag",
    vary: "Origin",
  });

  for (const [path, contents] of Object.entries(files)) {
    const hash = createHash("sha256").update(contents).digest("hex");
    const cached = `/api/resolve-cache/models/${repository}/${path}`;
    atHub[`/${path}`] = (response) => {
      asked.push(path);
      const [status, location] =
        extname(path) === ".onnx" ? [302, `${store.url}/xet/${hash}?Expires=1`] : [307, cached];
      response.writeHead(status, { location, ...corsFor(response) }).end();
    };
    atHub[cached] = (response) => send(response, contents, corsFor(response));
    atStore[`/xet/${hash}`] = (response) =>
      (mishaps.shift() ?? send)(response, contents, ANY_ORIGIN);
  }
  const [hub, store] = [await serve(atHub), await serve(atStore)];
  function close() {
    hub.close();
    store.close();
  }
  t.after(close);

  const remote = new RegExp(`^https://huggingface\\.co/${repository}/resolve/\\w+`);
  const prepare = (context) =>
    context.route(remote, (route) => {
      const location = route.request().url().replace(remote, hub.url);
      return route.fulfill({ status: 307, headers: { location, ...ANY_ORIGIN } });
    });
  return { prepare, asked, mishaps, close };
}

/** What can go wrong with a download. */
export const MISHAPS = {
  refused: (response, _, headers) => response.writeHead(503, headers).end(),
  loginPage: (response, _, headers) =>
    response.writeHead(200, headers).end("<!doctype html>Log in"),
  /** Half of the file arrives, and then nothing. */
  stalled(response, contents, headers, then) {
    response.writeHead(200, { "content-length": contents.length, ...headers });
    response.write(contents.subarray(0, contents.length >> 1), then);
  },
  broken: (response, ...rest) => MISHAPS.stalled(response, ...rest, () => response.destroy()),
};
