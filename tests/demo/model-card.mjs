// What the tests of Chat and Transcribe both do on their pages.

import assert from "node:assert/strict";

/** Asks for the hub's model. */
export const getModel = (page) =>
  page
    .getByRole("button", { name: /^Download/ })
    .first()
    .click();

/** Picks a folder as the model. */
export const useFolder = (page, path) => page.getByLabel("Model folder").setInputFiles(path);

/** Waits for the model to be loaded, and fails at once with the page's message if it is not. */
export async function ready(page) {
  const outcome = page.getByRole("status").getByText("Ready").or(page.getByRole("alert"));
  assert.equal((await outcome.innerText()).trim(), "Ready");
}

/** Presses a button as soon as an element has text. The small models are too quick for a click from outside. */
export function pressAtFirstWords(page, words, button) {
  function watch([words, button]) {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(words)?.textContent) return;
      observer.disconnect();
      document.querySelector(button).click();
    });
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
  }
  return page.evaluate(watch, [words, button]);
}
