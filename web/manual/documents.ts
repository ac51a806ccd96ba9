// The manual: docs/README.md, and every file of the repository that its links lead to.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { type Article, type Book, linkTo, type Page, root } from "./book.ts";
import { highlight, render, tablesOfLinks } from "./markdown.ts";

const INDEX = "docs/README.md";
const MEDIA = /\.(png|jpg|svg|webp|wav)$/;
const LANGUAGES: Record<string, string> = { mjs: "js", tsx: "ts", h: "cpp" };

const read = (file: string) => readFileSync(join(root, file), "utf8");

/** Where a file of the repository is in the site. Those outside docs/ are under manual/source/. */
function addressOf(file: string): string {
  if (file === INDEX) return "manual/index.html";
  const path = file.startsWith("docs/") ? file.slice("docs/".length) : `source/${file}`;
  return `manual/${MEDIA.test(path) ? path : `${path.replace(/(\.md|\/)$/, "")}.html`}`;
}

/** A page for a file that is not Markdown, or for a folder. */
function listing(file: string): Article {
  const path = join(root, file);
  const extension = posix.extname(file).slice(1);
  const code = statSync(path).isDirectory() ? readdirSync(path).join("\n") : read(file);
  const heading = render(`# \`${file}\``, String);
  return { ...heading, html: heading.html + highlight(code, LANGUAGES[extension] ?? extension) };
}

/** Reads the manual. Its sidebar is the tables of its index. */
export function readManual(): Book {
  const sidebar = tablesOfLinks(read(INDEX), "h2").map(({ title, links }) => ({
    title,
    links: links.map(({ title, target }) => ({
      title,
      address: addressOf(posix.join("docs", target)),
    })),
  }));

  const pages: Page[] = [];
  const assets = new Map<string, Uint8Array>();
  // The loop also visits the files that are added as it goes.
  const files = new Set([INDEX]);
  for (const file of files) {
    const address = addressOf(file);
    const follow = (path: string) => {
      const target = posix.join(posix.dirname(file), path);
      files.add(target);
      return linkTo(address, addressOf(target));
    };
    if (MEDIA.test(file)) {
      assets.set(address, readFileSync(join(root, file)));
    } else if (file.endsWith(".md")) {
      const isSearched = file.startsWith("docs/");
      pages.push({ ...render(read(file), follow), address, sidebar, isSearched });
    } else {
      pages.push({ ...listing(file), address, sidebar, isSearched: false });
    }
  }
  return { name: "Manual", pages, assets };
}
