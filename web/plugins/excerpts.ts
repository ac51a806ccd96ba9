// `import code from "./file.ts?excerpt"` gives the lines of that file between `// #region` and
// `// #endregion`, highlighted. So the code that a page shows is the code that it runs.

import { readFile } from "node:fs/promises";
import { codeToTokens, createCssVariablesTheme } from "shiki";
import type { Plugin } from "vite";

const QUERY = /\?excerpt$/;
const REGION = /^( *)\/\/ #region\n([\s\S]*?)\n *\/\/ #endregion$/gm;

const theme = createCssVariablesTheme({ variablePrefix: "--code-" });

/** The plugin. */
export function excerpts(): Plugin {
  return {
    name: "excerpts",
    enforce: "pre",
    load: {
      filter: { id: QUERY },
      async handler(id) {
        const source = await readFile(id.replace(QUERY, ""), "utf8");
        const regions = Array.from(source.matchAll(REGION), ([, indent, text]) =>
          text!.replace(new RegExp(`^${indent}`, "gm"), ""),
        );
        if (regions.length === 0) this.error(`${id} has no region`);
        const { tokens } = await codeToTokens(regions.join("\n\n"), { lang: "ts", theme });
        const lines = tokens.map((line) => line.map(({ content, color }) => ({ content, color })));
        return `export default ${JSON.stringify(lines)};`;
      },
    },
  };
}
