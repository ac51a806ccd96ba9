import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { test } from "node:test";
import { failure, isInView, PHONE, press, visit } from "./support.mjs";

const WORKLOADS = ["Matrix product", "Convolution", "Transformer layer"];

test("the benchmark times each build, and they agree", async (t) => {
  const { page, requests } = await visit(t, "benchmark");
  const hasThreads = availableParallelism() > 1;
  const builds = ["Baseline SIMD", "Relaxed SIMD", ...(hasThreads ? ["Threads"] : []), "WebGPU"];
  await page.getByRole("checkbox", { name: "WebGPU" }).waitFor();
  requests.length = 0;
  await press(page, "Measure");
  const agreement = await page.getByText("Finished. The outputs differ").innerText();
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

test("a build that fails stops no other, and a stopped run says so", async (t) => {
  const { page, errors } = await visit(t, "benchmark", { plain: true, gpu: false, ...PHONE });
  const rows = page.getByRole("region", { name: WORKLOADS[2] }).getByRole("row");
  await page.getByRole("checkbox", { name: "Relaxed SIMD" }).waitFor();

  await page.context().route(/baseline.*\.wasm/, (route) => route.fulfill({ status: 404 }));
  await press(page, "Measure");
  await page.getByText("Only 3 of 6 measurements could be made.").waitFor();
  await failure(page, "Baseline SIMD failed. The engine did not load");
  assert.match(await rows.nth(1).innerText(), /Baseline SIMD\s+Failed/);
  assert.match(await rows.nth(2).innerText(), /Relaxed SIMD\s+\d/);
  for (const error of errors.splice(0)) assert.match(error, /404/);

  // The second build's download is never answered.
  await page.context().unroute(/baseline.*\.wasm/);
  await page.context().route(/relaxed.*\.wasm/, () => {});
  await press(page, "Measure");
  await page.getByText("Relaxed SIMD: starting").waitFor();
  assert.ok(await isInView(page.getByRole("button", { name: "Cancel" })));
  await press(page, "Cancel");
  await page.getByText("Stopped after 3 of 6 measurements.").waitFor();
  assert.match(await rows.nth(2).innerText(), /Relaxed SIMD\s+Not measured/);
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("the other builds run when the best one does not load", async (t) => {
  const prepare = (context) =>
    context.route(/relaxed.*\.wasm/, (route) => route.fulfill({ status: 404 }));
  const { page, errors } = await visit(t, "benchmark", { plain: true, gpu: false, prepare });
  await failure(page, "The engine did not load");
  await press(page, "Measure");
  await page.getByText(/^Only 3 of \d+ measurements could be made/).waitFor();
  await failure(page, "Relaxed SIMD failed");
  for (const error of errors.splice(0)) assert.match(error, /404/);
});
