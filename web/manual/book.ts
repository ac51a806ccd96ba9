// What the manual and the API reference have in common. An address is a path from the site's root.

import { posix } from "node:path";
import { fileURLToPath } from "node:url";

/** The repository's folder. */
export const root = fileURLToPath(new URL("../..", import.meta.url));

/** A link to a page. */
export interface Link {
  title: string;
  address: string;
}

/** A group of links in the sidebar. */
export interface Section {
  title: string;
  links: Link[];
}

/** A page's text, as `render` gives it. */
export interface Article {
  title: string;
  html: string;
  /** The headings that the page's outline lists. */
  outline: { title: string; anchor: string; level: number }[];
}

/** A page, before it gets its frame. */
export interface Page extends Article {
  address: string;
  sidebar: Section[];
  isSearched: boolean;
}

/** The manual, or the reference. */
export interface Book {
  name: "Manual" | "Reference";
  pages: Page[];
  /** Images and sounds, by address. */
  assets: Map<string, Uint8Array>;
}

/** How the page at `from` links to `to`. Relative links let a host serve the site from any folder. */
export const linkTo = (from: string, to: string) => posix.relative(posix.dirname(from), to);
