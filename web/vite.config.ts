import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";
import { excerpts } from "./plugins/excerpts.ts";
import { fallback } from "./plugins/fallback.ts";
import { figures } from "./plugins/figures.ts";
import { gunzip } from "./plugins/gunzip.ts";

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

const PAGES = ["index", "chat", "transcribe", "train", "inspect", "search", "dynamic", "benchmark"];

// Most of the build is the workers' own builds, which would be reported as slow plugins.
const checks = { bundlerTimings: false };

export default defineConfig({
  // Relative URLs let any host serve the site from any folder.
  base: "./",
  appType: "mpa",
  resolve: {
    // An app installs the package. The site takes the one that this checkout has built.
    alias: {
      "heddle/generate": path("../dist/generate/index.js"),
      "heddle/media": path("../dist/media/index.js"),
      "heddle/nn": path("../dist/nn/index.js"),
      heddle: path("../dist/index.js"),
    },
  },
  plugins: [excerpts(), fallback(), figures()],
  worker: { format: "es", rolldownOptions: { checks }, plugins: () => [gunzip()] },
  build: {
    outDir: path("../build/demo"),
    emptyOutDir: true,
    reportCompressedSize: false,
    rolldownOptions: { checks, input: PAGES.map((page) => path(`${page}.html`)) },
  },
  preview: {
    headers: {
      "Cross-Origin-Opener-Policy": "same-origin",
      "Cross-Origin-Embedder-Policy": "require-corp",
    },
  },
});
