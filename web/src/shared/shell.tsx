// What surrounds every page.

import { SunMoon } from "lucide-preact";
import { type ComponentChildren, render } from "preact";
import "@fontsource-variable/instrument-sans";
import "@fontsource-variable/jetbrains-mono";
import "../styles/tokens.css";
import "../styles/base.css";
import "../styles/shell.css";
import "../styles/controls.css";
import notices from "../../../NOTICE.md?url";
import { Code, type Excerpt } from "./code.tsx";
import { DEMOS, type DemoName } from "./demos.ts";

const THEME_KEY = "heddle-theme";
const { dataset } = document.documentElement;

/** Does nothing where the visitor has blocked storage. */
function withStorage(use: (storage: Storage) => void) {
  try {
    use(localStorage);
  } catch {}
}

function switchTheme() {
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = isDark ? "light" : "dark";
  dataset.theme = theme;
  withStorage((storage) => storage.setItem(THEME_KEY, theme));
}

/** Shows a page between the site's header and footer. */
export function mount(page: ComponentChildren, current?: DemoName): void {
  withStorage((storage) => {
    dataset.theme = storage.getItem(THEME_KEY) ?? "";
  });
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
        <nav aria-label="Demos">
          {Object.entries(DEMOS).map(([name, { label }]) => (
            <a
              key={name}
              href={`${name}.html`}
              aria-current={name === current ? "page" : undefined}
            >
              {label}
            </a>
          ))}
        </nav>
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
