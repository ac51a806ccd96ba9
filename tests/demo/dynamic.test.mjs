import assert from "node:assert/strict";
import { test } from "node:test";
import { failure, focused, HOSTILE, isInView, PHONE, pick, press, visit } from "./support.mjs";

const SIDE = 64;

/** An image's values, from 0 to 255. */
const pixelsOf = (page, name) =>
  page.getByRole("img", { name }).evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return [...data.filter((_, index) => index % 4 === 3)];
  });

const convolve = (kernel) => (pixels) =>
  pixels.map((_, index) =>
    kernel.reduce((sum, weight, tap) => {
      const x = (index % SIDE) + (tap % 3) - 1;
      const y = Math.floor(index / SIDE) + Math.floor(tap / 3) - 1;
      return x < 0 || x >= SIDE ? sum : sum + weight * (pixels[y * SIDE + x] ?? 0);
    }, 0),
  );
const emboss = convolve([-2, -1, 0, -1, 1, 1, 0, 1, 2]);
const sharpen = convolve([0, -1, 0, -1, 5, -1, 0, -1, 0]);
const invert = (pixels) => pixels.map((value) => 255 - value);

/** Waits for a run with this history, and holds its output against `compute` of its input. */
async function assertRun(page, history, compute) {
  const hasText = new RegExp(`^${RegExp.escape(history.join(""))}$`);
  await page.getByRole("list", { name: "History" }).filter({ hasText }).waitFor();
  await page.locator('.trial[aria-busy="false"]').waitFor();
  const wanted = compute(await pixelsOf(page, "Input"));
  const found = await pixelsOf(page, "Output");
  // The input is read back in 8 bits, and a kernel adds up nine of those errors.
  const errors = wanted.map((value, i) => Math.abs(Math.min(255, Math.max(0, value)) - found[i]));
  assert.ok(Math.max(...errors) <= 5, `the output is off by ${Math.max(...errors)}`);
}

test("a dynamic graph follows its input, its modules and its structure", async (t) => {
  const { page } = await visit(t, "dynamic");
  const brightness = page.getByRole("slider");
  const structure = page.getByLabel("Structure as JSON");
  const skipped = () => page.locator('.box[data-taken="false"]').allTextContents();

  // The input's mean is 0.17, which takes two passes to bring above 0.3.
  await page.getByText("× 2").waitFor();
  assert.deepEqual(await skipped(), ["invert() (not run)"]);
  await brightness.fill("1");
  await assertRun(page, ["bright? yes", "invert()"], invert);
  assert.deepEqual(await skipped(), ["brighten() (not run)", "filter (not run)"]);
  await brightness.fill("0.6");
  await assertRun(page, ["bright? no", "filter"], emboss);

  await structure.fill("{ oops");
  await failure(page, "This is not JSON yet");
  const history = page.getByRole("list", { name: "History" });
  assert.ok((await history.evaluate((list) => getComputedStyle(list).opacity)) < 1);
  await structure.fill(JSON.stringify(HOSTILE));
  await failure(page, /no module named.*<img/);
  assert.equal(await page.locator("#injected").count(), 0);

  // Only the second loop's input is dark. The history alone would fit the first as well.
  const whileDark = { kind: "loop", condition: "dark", body: "blur", maxIterations: 2 };
  const inverted = { kind: "sequence", steps: [{ kind: "fn", name: "invert" }, whileDark] };
  await brightness.fill("0.1");
  await structure.fill(
    JSON.stringify({ kind: "parallel", branches: [inverted, whileDark], combiner: "max" }),
  );
  await assertRun(page, ["invert()", "pass 1", "blur", "pass 2", "blur", "max"], invert);
  assert.deepEqual(await page.locator(".passes").allInnerTexts(), ["× 0", "× 2"]);

  const body = { kind: "sequence", steps: [] };
  await structure.fill(
    JSON.stringify({ kind: "loop", condition: "dark", body, maxIterations: 1e9 }),
  );
  await page.getByRole("button", { name: "Cancel" }).waitFor();
  await page.getByRole("button", { name: "Cancel" }).press("Enter");
  await failure(page, "Cancelled");
  assert.equal(await focused(page), "Structure as JSON");

  await pick(page, "sharpen");
  await pick(page, "WebGPU");
  await structure.fill(
    '{ "kind": "sequence", "steps": ["filter", { "kind": "fn", "name": "invert" }] }',
  );
  await assertRun(page, ["filter", "invert()"], (pixels) => invert(sharpen(pixels)));
});

test("on a phone, edits are kept, and a mistake is named by its field, in view", async (t) => {
  const { page } = await visit(t, "dynamic", { gpu: false, ...PHONE });
  const structure = page.getByLabel("Structure as JSON");
  const loop = (body, maxIterations) => ({ kind: "loop", condition: "dark", body, maxIterations });
  const after = (step) => ({ kind: "sequence", steps: [loop("blur", 2), step] });
  const wide = { kind: "parallel", branches: ["blur", "grow"], combiner: "concat" };
  const uneven = { kind: "parallel", branches: [wide, "blur"], combiner: "max" };
  const mistakes = [
    [after({ kind: "fn", name: "x" }), /^structure.steps\[1\].name: .* "brighten", "invert"$/],
    [after(loop("blur")), /^structure.steps\[1\].maxIterations is missing/],
    [loop(uneven, 1), /^structure.body.combiner: the branches give images of different widths/],
    [after(loop(wide, 100)), /^structure.steps\[1\].body.combiner: "concat" can make .* 2,048/],
  ];
  await page.getByRole("region", { name: "Structure" }).evaluate((panel) => panel.scrollIntoView());
  for (const [mistake, message] of mistakes) {
    await structure.fill(JSON.stringify(mistake));
    await failure(page, message);
    assert.ok(await isInView(page.getByRole("alert")));
  }

  const mine = await structure.inputValue();
  await pick(page, "Parallel");
  await page.getByRole("list", { name: "History" }).getByText("max").waitFor();
  await pick(page, "Branch");
  assert.equal(await structure.inputValue(), mine);
  await page.reload();
  await page.getByText("brighten, invert").waitFor();
  assert.equal(await structure.inputValue(), mine);
  await press(page, "Reset");
  await page.getByText("× 2").waitFor();
  await press(page, "Undo");
  assert.equal(await structure.inputValue(), mine);
});
