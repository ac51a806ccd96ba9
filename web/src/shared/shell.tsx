// What surrounds every page.

import { Menu as MenuIcon, SunMoon } from "lucide-preact";
import { type ComponentChildren, render } from "preact";
import "@fontsource-variable/instrument-sans";
import "@fontsource-variable/jetbrains-mono";
import "../styles/tokens.css";
import "../styles/base.css";
import "../styles/header.css";
import "../styles/shell.css";
import "../styles/controls.css";
import notices from "../../../NOTICE.md?url";
import { Code, type Excerpt } from "./code.tsx";
import { DEMOS, type DemoName } from "./demos.ts";
import { restoreTheme, switchTheme } from "./theme.ts";

/** The documentation, which is built beside the demos. */
export const DOCS = { Manual: "manual/index.html", Reference: "reference/index.html" };

/** A row of links where there is room, and else a list that a button opens. */
function Menu({ current }: { current: DemoName | undefined }) {
  return (
    <>
      <button type="button" class="menu" popovertarget="menu">
        <MenuIcon /> Menu
      </button>
      <nav id="menu" class="menu-links" popover="auto" aria-label="Site">
        <div>
          {Object.entries(DEMOS).map(([name, { label }]) => (
            <a
              key={name}
              href={`${name}.html`}
              aria-current={name === current ? "page" : undefined}
            >
              {label}
            </a>
          ))}
        </div>
        <div>
          {Object.entries(DOCS).map(([label, href]) => (
            <a key={href} href={href}>
              {label}
            </a>
          ))}
        </div>
      </nav>
    </>
  );
}

/** Shows a page between the site's header and footer. */
export function mount(page: ComponentChildren, current?: DemoName): void {
  restoreTheme();
  render(
    <>
      <a class="skip button" href="#main">
        Skip to the content
      </a>
      <header class="masthead">
        <a class="brand" href="index.html">
          <img src="icon.svg" alt="" width="28" height="28" />
          Heddle
        </a>
        <Menu current={current} />
        <button type="button" class="icon" aria-label="Light or dark" onClick={switchTheme}>
          <SunMoon />
        </button>
      </header>
      <main id="main">{page}</main>
      <footer class="colophon">
        Heddle is under the MIT licence, with these <a href={notices}>notices</a>. These pages
        compute on your device, and upload nothing.
      </footer>
    </>,
    document.body,
  );
}

interface DemoProps {
  name: DemoName;
  /** The bar that shows the build and the device. */
  bar: ComponentChildren;
  code: Excerpt;
  children: ComponentChildren;
}

/** A demo's title, its parts, and its code. */
export function Demo({ name, bar, code, children }: DemoProps) {
  const { title, lead } = DEMOS[name];
  return (
    <>
      <div class="intro">
        <div>
          <h1>{title}</h1>
          <p class="lead">{lead}</p>
        </div>
        {bar}
      </div>
      {children}
      <section class="behind">
        <div>
          <h2>The code behind it</h2>
          <p class="muted">These lines are taken from the source that this page runs.</p>
        </div>
        <Code excerpt={code} />
      </section>
    </>
  );
}
