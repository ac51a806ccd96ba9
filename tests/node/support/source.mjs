// Gives tests a module of bindings/js that the package does not export.

import { fileURLToPath } from "node:url";
import { build } from "rolldown";

/** Has the module throw the package's own `HeddleError`, so that tests can use `instanceof`. */
const packagedErrors = {
  name: "packaged-errors",
  resolveId: (path) =>
    path.endsWith("/error.js") ? { id: import.meta.resolve("heddle"), external: true } : null,
};

/** Compiles a module that needs no engine, in memory, and imports it. `path` is within bindings/js. */
export async function importSource(path) {
  const { output } = await build({
    input: fileURLToPath(new URL(`../../../bindings/js/${path}`, import.meta.url)),
    platform: "node",
    plugins: [packagedErrors],
    write: false,
  });
  return import(`data:text/javascript,${encodeURIComponent(output[0].code)}`);
}
