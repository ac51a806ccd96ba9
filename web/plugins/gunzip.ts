// Importing a `.csv.gz` file gives its text. As an asset it would reach a page unpacked from some
// hosts, and packed from others.

import { readFile } from "node:fs/promises";
import { gunzipSync } from "node:zlib";
import type { Plugin } from "vite";

/** The plugin. */
export function gunzip(): Plugin {
  return {
    name: "gunzip",
    enforce: "pre",
    load: {
      filter: { id: /\.csv\.gz$/ },
      async handler(id) {
        return `export default ${JSON.stringify(String(gunzipSync(await readFile(id))))};`;
      },
    },
  };
}
