import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { test } from "node:test";
import { press, visit } from "./support.mjs";

const WORKLOADS = ["Matrix product", "Convolution", "Transformer layer"];

test("the benchmark times each build, and they agree", async (t) => {
  const { page, requests } = await visit(t, "benchmark");
  const hasThreads = availableParallelism() > 1;
  const builds = ["Baseline SIMD", "Relaxed SIMD", ...(hasThreads ? ["Threads"] : []), "WebGPU"];
  await page.getByRole("checkbox", { name: "WebGPU" }).waitFor();
  requests.length = 0;
  await press(page, "Measure");
  const agreement = await page.getByText("The outputs differ").innerText();
  assert.ok(Number(/at most (\S+)/.exec(agreement)[1]) < 1e-4, agreement);

  assert.deepEqual(
    requests.flatMap(
      (url) => /heddle-(baseline|relaxed)(-threads)?.*\.wasm/.exec(url)?.slice(1).join("") ?? [],
    ),
    ["baseline", "relaxed", ...(hasThreads ? ["relaxed-threads"] : []), "relaxed"],
  );
  for (const name of WORKLOADS) {
    const panel = page.getByRole("region", { name });
    assert.deepEqual(await panel.getByRole("rowheader").allInnerTexts(), builds);
    assert.equal(await panel.locator('[aria-label="bar"] > *').count(), builds.length);
  }

  // The chart's speed and the table's time give the product's 2 × 512³ operations.
  const product = page.getByRole("region", { name: WORKLOADS[0] });
  const speed = await product.locator('[aria-label="text"] text').first().textContent();
  const [time, unit] = (await product.getByRole("cell").nth(1).innerText()).split(" ");
  const operations = speed * time * (unit === "ms" ? 1e6 : 1e9);
  assert.ok(
    Math.abs(operations / (2 * 512 ** 3) - 1) < 0.02,
    `${speed} GFLOP/s in ${time} ${unit}`,
  );
});
