// The HTML around an article: the header, the sidebar and the outline. It is readable without scripts.
/** @jsxImportSource preact */

import { Menu, Search, SunMoon } from "lucide-preact";
import { renderToString } from "preact-render-to-string";
import { type Book, linkTo, type Page } from "./book.ts";

/** The addresses of what Vite has made of src/manual/page.tsx. */
export interface Bundle {
  script: string;
  styles: string[];
}

const PARTS = {
  Demos: "index.html",
  Manual: "manual/index.html",
  Reference: "reference/index.html",
};

/** Does what `restoreTheme` does, but before the first paint, which a module script is too late for. */
const THEME = `try {
  document.documentElement.dataset.theme = JSON.parse(localStorage["heddle-demo/theme"]);
} catch {}`;

function Header({ book, page }: { book: Book; page: Page }) {
  return (
    <header class="bar">
      <button type="button" popovertarget="contents" aria-label="Contents">
        <Menu />
      </button>
      <a class="brand" href={linkTo(page.address, PARTS.Demos)}>
        <img src={linkTo(page.address, "icon.svg")} alt="" width="28" height="28" />
        Heddle
      </a>
      <Parts book={book} page={page} />
      <button type="button" id="search" aria-label="Search" aria-keyshortcuts="/">
        <Search />
        <span>Search</span>
        <kbd>/</kbd>
      </button>
      <button type="button" id="theme" aria-label="Light or dark">
        <SunMoon />
      </button>
    </header>
  );
}

function Parts({ book, page }: { book: Book; page: Page }) {
  return (
    <nav class="parts menu-links" aria-label="Site">
      {Object.entries(PARTS).map(([name, address]) => (
        <a
          key={name}
          href={linkTo(page.address, address)}
          aria-current={name === book.name || undefined}
        >
          {name}
        </a>
      ))}
    </nav>
  );
}

function Sidebar({ book, page }: { book: Book; page: Page }) {
  return (
    <div id="contents" popover="auto">
      <Parts book={book} page={page} />
      <nav class="menu-links" aria-label="Contents">
        {page.sidebar.map(({ title, links }) => (
          <section key={title}>
            <h2>{title}</h2>
            {links.map(({ title, address }) => (
              <a
                key={address}
                href={linkTo(page.address, address)}
                aria-current={address === page.address ? "page" : undefined}
              >
                {title}
              </a>
            ))}
          </section>
        ))}
      </nav>
    </div>
  );
}

function Outline({ page }: { page: Page }) {
  if (page.outline.length < 2) return null;
  return (
    <nav class="outline menu-links" aria-label="On this page">
      <h2>On this page</h2>
      {page.outline.map(({ title, anchor, level }) => (
        <a key={anchor} href={`#${anchor}`} data-level={level}>
          {title}
        </a>
      ))}
    </nav>
  );
}

/** A whole page. */
export function frame(book: Book, page: Page, { script, styles }: Bundle): string {
  const html = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{`${page.title} · Heddle`}</title>
        <link rel="icon" href={linkTo(page.address, "icon.svg")} />
        {styles.map((style) => (
          <link key={style} rel="stylesheet" href={linkTo(page.address, style)} />
        ))}
        <script dangerouslySetInnerHTML={{ __html: THEME }} />
        <script type="module" src={linkTo(page.address, script)} />
      </head>
      <body>
        <a class="skip" href="#main">
          Skip to the content
        </a>
        <Header book={book} page={page} />
        <div class="book">
          <Sidebar book={book} page={page} />
          <main
            id="main"
            class={book.name.toLowerCase()}
            data-pagefind-body
            data-pagefind-meta={`book:${book.name}`}
            dangerouslySetInnerHTML={{ __html: page.html }}
          />
          <Outline page={page} />
        </div>
      </body>
    </html>
  );
  return `<!doctype html>${renderToString(html)}`;
}
