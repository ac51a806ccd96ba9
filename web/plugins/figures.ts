// `import figures from "README.md?figures"` gives the list under its heading "Figures". So the site
// states no measurement of its own that could go stale.

import { readFile } from "node:fs/promises";
import type { Plugin } from "vite";

const QUERY = /\?figures$/;

/** The plugin. */
export function figures(): Plugin {
  return {
    name: "figures",
    enforce: "pre",
    load: {
      filter: { id: QUERY },
      async handler(id) {
        const readme = await readFile(id.replace(QUERY, ""), "utf8");
        const section = readme.split(/^## /m).find((text) => text.startsWith("Figures")) ?? "";
        const items = section.replace(/\n +/g, " ").matchAll(/^- \*\*(.+?):\*\* (.+)$/gm);
        const found = Array.from(items, ([, title, markdown]) => ({
          title,
          text: markdown!.replace(/\[(.+?)\]\(.+?\)/g, "$1").replaceAll("`", ""),
        }));
        if (found.length === 0) this.error(`${id} has no "- **Title:** text" under "## Figures"`);
        return `export default ${JSON.stringify(found)};`;
      },
    },
  };
}
