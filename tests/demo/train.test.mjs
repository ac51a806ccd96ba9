import assert from "node:assert/strict";
import { test } from "node:test";
import { moved, UPRIGHT } from "./handwriting.mjs";
import { download, focused, pick, press, python, stat, visit } from "./support.mjs";

async function verdict(page) {
  const text = await page.locator('output[aria-busy="false"]', { hasText: "That is" }).innerText();
  return Number(text.at(-1));
}

async function draw(page, strokes) {
  const pad = page.getByRole("application", { name: "Drawing pad" });
  await pad.press("Delete");
  const { x, y, width } = await pad.boundingBox();
  for (const stroke of strokes) {
    for (const [index, [across, down]] of stroke.entries()) {
      await page.mouse.move(x + (width * across) / 100, y + (width * down) / 100);
      if (index === 0) await page.mouse.down();
    }
    await page.mouse.up();
  }
  return verdict(page);
}

test("on a plain host, a network learns, reads drawings, and leaves as an ONNX file", async (t) => {
  const { page } = await visit(t, "train", { plain: true });
  await page.getByText("not cross-origin isolated").waitFor();
  await press(page, "Train");
  await stat(page, "Step").getByText("900").waitFor();
  assert.ok(Number.parseFloat(await stat(page, "Held-out accuracy").innerText()) >= 97);
  const curve = await page.locator('.chart [aria-label="line"] path').getAttribute("d");
  assert.equal(curve.split("L").length, 180);

  // Every other one is small, slanted, and in a corner.
  const small = moved(UPRIGHT, ([x, y]) => [12 + 0.45 * x - 0.06 * y, 50 + 0.45 * y]);
  const drawings = UPRIGHT.map((upright, index) => (index % 2 ? small[index] : upright));
  const read = [];
  for (const [, strokes] of drawings) read.push(await draw(page, strokes));
  assert.deepEqual(
    read,
    drawings.map(([digit]) => digit),
  );

  const [right, down, left] = ["ArrowRight", "ArrowDown", "ArrowLeft"];
  const seven = [right, right, right, right, down, down, left, down, down, left, down, down];
  for (const key of ["Delete", "Space", ...seven]) await page.keyboard.press(key);
  assert.equal(await verdict(page), 7);

  // The trained network goes along to another device.
  await pick(page, "WebGPU");
  assert.equal(await draw(page, UPRIGHT[0][1]), 0);
  await page.getByRole("application").click({ button: "right", position: { x: 5, y: 5 } });
  assert.equal((await page.locator(".pad path").getAttribute("d")).split("M").length, 2);

  const file = JSON.parse(python("read_digits.py", await download(page, "Freeze and download")));
  assert.ok(file.right >= 38, `${file.right} of 40`);
  assert.deepEqual(
    file.operators.filter((operator) => /Conv|Norm|Dropout/.test(operator)),
    ["Conv", "Conv"],
  );
  await page.getByText("Saved digits.onnx").waitFor();
  assert.equal(await focused(page), "Freeze and download");

  // Starting on one device, and at once on the other, leaves the second network training.
  await press(page, "Train again");
  await pick(page, "CPU");
  await page.getByRole("button", { name: /^Train/ }).click();
  await stat(page, "Held-out accuracy").getByText("%").waitFor();
  assert.equal(await page.getByRole("alert").or(page.getByText("Saved")).count(), 0);
});
