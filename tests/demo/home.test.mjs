import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/lib/paths.mjs";
import { press, visit } from "./support.mjs";

const read = (path) => readFileSync(join(root, path), "utf8");

test("the site, on a phone without a GPU and a host without headers", async (t) => {
  const viewport = { width: 320, height: 740 };
  const options = { plain: true, gpu: false, viewport, reducedMotion: "reduce" };
  const { page } = await visit(t, "index", options);

  await t.test("learns a pattern, and quotes the README", async () => {
    const status = await page.getByText(/^step 240/).innerText();
    // Guessing among five dyes has a loss of 1.6.
    assert.ok(Number(/loss (\S+)/.exec(status)[1]) < 0.2, status);
    const figures = await page.locator(".figures strong").allInnerTexts();
    assert.ok(figures.length > 0);
    for (const figure of figures) assert.ok(read("README.md").includes(figure), figure);
  });

  for (const name of ["Chat", "Transcribe", "Train", "Inspect", "Search", "Dynamic", "Benchmark"]) {
    await t.test(`${name} fits, names its build, and shows its own source`, async () => {
      await press(page, "Menu");
      await page.getByRole("navigation").getByRole("link", { name }).click();
      await page.waitForURL(`**/${name.toLowerCase()}.html`);
      const engine = page.getByRole("region", { name: "Engine" });
      await engine.getByText("relaxed SIMD · 1 thread").waitFor();
      await engine.getByText("This browser offers no WebGPU adapter.").waitFor();
      assert.ok(await page.getByLabel(/^WebGPU/).isDisabled());
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);

      const files = globSync(`web/src/{${name.toLowerCase()},shared}/*.ts`, { cwd: root });
      const source = files.map(read).join("");
      const lines = (await page.locator("pre").innerText()).trim().split("\n");
      assert.ok(lines.length > 5);
      for (const line of lines) assert.ok(source.includes(line), line);
    });
  }
});
