// `import figures from "README.md?figures"` gives the list under its heading "Figures": the first
// sentence of each item, and the number in it to show large. So the site states no measurement of
// its own that could go stale.

import { readFile } from "node:fs/promises";
import type { Plugin } from "vite";

const QUERY = /\?figures$/;

/** A number with a unit is the point of its sentence. Without one, the first number is. */
const MEASURE = /\d[\d,.]*(?: times| [kKM]B|%|×)/;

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
        const found = Array.from(items, ([, title, markdown]) => {
          const plain = markdown!.replace(/\[(.+?)\]\(.+?\)/g, "$1").replaceAll("`", "");
          const [sentence] = plain.split(/(?<=\.) (?=[A-Z])/) as [string];
          const [figure] = MEASURE.exec(sentence) ?? /\d[\d,.]*\d/.exec(sentence) ?? [];
          if (!figure) this.error(`the first sentence of "${title}" in ${id} has no figure`);
          // A sentence that opens with its figure reads on from it.
          const text = sentence.startsWith(figure) ? sentence.slice(figure.length) : sentence;
          return { title, figure: figure.replace(" times", "×"), text };
        });
        if (found.length === 0) this.error(`${id} has no "- **Title:** text" under "## Figures"`);
        return `export default ${JSON.stringify(found)};`;
      },
    },
  };
}
