// Adds the manual and the API reference to the site that ../vite.config.ts has built.

import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";
import { manual } from "./plugin.ts";

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

export default defineConfig({
  root: path(".."),
  base: "./",
  plugins: [manual()],
  build: {
    outDir: path("../../build/demo"),
    emptyOutDir: false,
    reportCompressedSize: false,
    rolldownOptions: { checks: { bundlerTimings: false }, input: path("../src/manual/page.tsx") },
  },
});
