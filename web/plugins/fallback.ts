// A page is empty until its script has run. This gives each one a message, and a link to try again,
// for when that script does not download.

import type { Plugin } from "vite";

const MESSAGE = `<p class="unloaded" role="alert">This page did not load. Check your connection. <a href="">Try again</a></p>`;

// A script's error event does not bubble, so it is caught on its way down.
const LISTENER = `addEventListener("error", ({ target }) => {
  if (target.type === "module") document.body.innerHTML = ${JSON.stringify(MESSAGE)};
}, true);`;

/** The plugin. */
export function fallback(): Plugin {
  return {
    name: "fallback",
    transformIndexHtml: () => [{ tag: "script", children: LISTENER, injectTo: "head" }],
  };
}
