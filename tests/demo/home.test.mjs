import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/lib/paths.mjs";
import { site } from "../../scripts/lib/site.mjs";
import { press, visit } from "./support.mjs";

const read = (path) => readFileSync(join(root, path), "utf8");

test("the site, on a phone without a GPU and a host without headers", async (t) => {
  const viewport = { width: 320, height: 740 };
  const options = { plain: true, gpu: false, viewport, reducedMotion: "reduce" };
  const { page } = await visit(t, "index", options);

  /** Neither the page nor any of its code scrolls sideways. */
  async function assertFits() {
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
    const hidden = await page
      .locator("pre")
      .evaluateAll((all) => all.map((pre) => pre.scrollWidth - pre.clientWidth));
    assert.deepEqual(new Set(hidden), new Set([0]));
  }

  await t.test("learns a pattern, and quotes the README", async () => {
    const status = await page.getByText(/^step 240/).innerText();
    // Guessing among five dyes has a loss of 1.6.
    assert.ok(Number(/loss (\S+)/.exec(status)[1]) < 0.2, status);
    const readme = read("README.md");
    const figures = await page.locator(".figures strong").allInnerTexts();
    assert.equal(figures.length, await page.locator(".figures dt").count());
    for (const figure of figures) assert.ok(readme.includes(figure.replace("×", "")), figure);
    assert.ok(readme.includes(await page.locator(".install code").innerText()));
  });

  await t.test("shows its example whole, and links to every demo and recipe", async () => {
    assert.ok(await page.getByText('"model.onnx"').isVisible());
    await assertFits();
    const links = await page.locator("main a").evaluateAll((all) => all.map((a) => a.href));
    const paths = links.map((link) => /folder\/([^#]*)/.exec(link)[1]);
    const within = (folder) => new Set(paths.filter((path) => dirname(path) === folder));
    assert.deepEqual(within("."), new Set(globSync("*.html", { cwd: site })));
    const recipes = globSync("recipes/*.md", { cwd: join(root, "docs") });
    assert.deepEqual(
      within("manual/recipes"),
      new Set(recipes.map((file) => `manual/${file.replace(/md$/, "html")}`)),
    );
    assert.ok(paths.includes("manual/index.html"));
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
      await assertFits();

      const files = globSync(`web/src/{${name.toLowerCase()},shared}/*.ts`, { cwd: root });
      const source = files.map(read).join("");
      const lines = (await page.locator("pre").innerText()).trim().split("\n");
      assert.ok(lines.length > 5);
      for (const line of lines) assert.ok(source.includes(line), line);
    });
  }
});
