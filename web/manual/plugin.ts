// Writes the pages of the manual and the reference, and Pagefind's index of them.

import * as pagefind from "pagefind";
import type { Plugin } from "vite";
import { readManual } from "./documents.ts";
import { frame } from "./frame.tsx";
import { readReference } from "./reference.ts";

/** The files that a search needs, for these pages by address. */
async function searchIndex(pages: Map<string, string>) {
  try {
    const { index, errors } = await pagefind.createIndex();
    if (!index) throw new Error(errors.join("\n"));
    for (const [url, content] of pages) await index.addHTMLFile({ url, content });
    const { files } = await index.getFiles();
    // The site has its own dialog, and needs none of Pagefind's.
    return files.filter(({ path }) => !/-(ui|highlight)\./.test(path));
  } finally {
    await pagefind.close();
  }
}

/** The plugin. */
export function manual(): Plugin {
  return {
    name: "manual",
    enforce: "post",
    async generateBundle(_, output) {
      const emit = (fileName: string, source: string | Uint8Array) =>
        this.emitFile({ type: "asset", fileName, source });
      const files = Object.keys(output);
      const bundle = {
        script: files.find((file) => file.endsWith(".js"))!,
        styles: files.filter((file) => file.endsWith(".css")),
      };

      const searched = new Map<string, string>();
      for (const book of [readManual(), await readReference()]) {
        for (const [address, bytes] of book.assets) emit(address, bytes);
        for (const page of book.pages) {
          const html = frame(book, page, bundle);
          emit(page.address, html);
          if (page.isSearched) searched.set(page.address, html);
        }
      }
      for (const { path, content } of await searchIndex(searched))
        emit(`pagefind/${path}`, content);
    },
  };
}
