// What every page has: the menu, and a way on when something does not load.

import assert from "node:assert/strict";
import { test } from "node:test";
import { failure, press, visit } from "./support.mjs";

test("the menu's links stand apart and in view, on a phone and on a laptop", async (t) => {
  const { page } = await visit(t, "benchmark", { gpu: false });
  const links = page.getByRole("navigation").getByRole("link");
  for (const width of [1280, 992, 390, 320]) {
    await page.setViewportSize({ width, height: 740 });
    if (width === 390) await press(page, "Menu");
    const labels = await links.evaluateAll((all) =>
      all.map((link) => {
        const range = document.createRange();
        range.selectNodeContents(link);
        return { name: link.textContent, ...range.getBoundingClientRect().toJSON() };
      }),
    );
    assert.deepEqual(
      labels.slice(-2).map(({ name }) => name),
      ["Manual", "Reference"],
    );
    for (const [index, { name, left, right, top }] of labels.entries()) {
      const before = labels[index - 1];
      assert.ok(left >= 0 && right <= width, `${name} at ${width}`);
      assert.ok(before?.top !== top || left - before.right >= 16, `${name} at ${width}`);
    }
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
});

const PARTS = {
  "the engine's binary": [/\.wasm$/, /The engine did not load.*\.wasm.*404/],
  "the worker's script": [/worker-[^/]*\.js$/, /The engine did not load.*a script of this page/],
  "the page's script": [/dynamic-[^/]*\.js$/, /This page did not load/],
};

for (const [part, [url, message]] of Object.entries(PARTS)) {
  test(`a page says when ${part} does not download, and tries again`, async (t) => {
    const prepare = (context) => context.route(url, (route) => route.fulfill({ status: 404 }));
    const { page, errors } = await visit(t, "dynamic", { plain: true, gpu: false, prepare });
    await failure(page, message);
    const hasPage = part !== "the page's script";
    if (hasPage) await page.getByLabel("Structure as JSON").fill('"blur"');

    await page.context().unroute(url);
    await page.getByText("Try again").click();
    await page
      .getByRole("list", { name: "History" })
      .getByText(hasPage ? "blur" : "filter")
      .waitFor();
    assert.equal(await page.getByRole("alert").count(), 0);
    for (const error of errors.splice(0)) assert.match(error, /404/);
  });
}
