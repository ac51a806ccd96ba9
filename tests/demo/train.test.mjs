import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { moved, UPRIGHT } from "./handwriting.mjs";
import { download, focused, PHONE, pick, press, python, stat, visit } from "./support.mjs";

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
  await page.getByText("Finished.").waitFor();
  assert.equal(await stat(page, "Step").innerText(), "900");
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

  await download(page, "Freeze and download");
  await page.getByText("Saved digits.onnx").waitFor();
  assert.equal(await focused(page), "Freeze and download");
});

/**
 * Starts a training, and clicks an element as soon as the page shows its first steps. The page does
 * the clicking, since a whole training may take less time than a round trip from here.
 */
async function interrupt(page, button, selector) {
  await page.evaluate((selector) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector("progress[value]")) return;
      observer.disconnect();
      globalThis.cancelWasAt = document.querySelector(".progress").getBoundingClientRect().toJSON();
      document.querySelector(selector).click();
    });
    observer.observe(document.body, { subtree: true, childList: true, attributes: true });
  }, selector);
  await press(page, button);
}

test("on a phone, a training can be stopped, and loses no network", async (t) => {
  const { page } = await visit(t, "train", PHONE);
  const accuracy = () => stat(page, "Held-out accuracy").innerText();
  const exported = async () => readFileSync(await download(page, "Freeze and download"));

  await t.test("Cancel is in view, and the accuracy is that of the file", async () => {
    // The button is at the foot of the screen.
    const button = page.getByRole("button", { name: "Train" });
    await button.evaluate((element) => element.scrollIntoView({ block: "end" }));
    await interrupt(page, "Train", ".progress button");
    await page.getByText(/^Stopped at step \d+ of 900/).waitFor();
    const { top, bottom } = await page.evaluate(() => globalThis.cancelWasAt);
    assert.ok(top >= 0 && bottom <= PHONE.viewport.height, `from ${top} to ${bottom}`);

    const file = JSON.parse(python("read_digits.py", await download(page, "Freeze and download")));
    assert.equal(Number.parseFloat(await accuracy()), Math.round(1000 * file.accuracy) / 10);
    assert.deepEqual(
      file.operators.filter((operator) => /Conv|Norm|Dropout/.test(operator)),
      ["Conv", "Conv"],
    );
  });

  await t.test("the network stays until a new one is trained", async () => {
    await press(page, "Train again");
    await page.getByText("Finished.").waitFor();
    assert.equal(await page.getByText("Saved").count(), 0);
    const before = [await accuracy(), await exported()];
    await interrupt(page, "Train again", ".engine label:last-child input");
    await page.getByText(/^Stopped by the change of device.*earlier network is still/).waitFor();
    assert.deepEqual([await accuracy(), await exported()], before);
  });

  await t.test("a tap on Clear just after a quick stroke clears", async () => {
    const [pad, clear] = [
      page.getByRole("application"),
      page.getByRole("button", { name: "Clear" }),
    ];
    await clear.evaluate((element) => element.scrollIntoView());
    const [paper, button] = [await pad.boundingBox(), await clear.boundingBox()];
    const session = await page.context().newCDPSession(page);
    // The events carry their own times, so the stroke is as quick on any machine.
    let timestamp = Date.now() / 1000;
    function touch(type, ...touchPoints) {
      timestamp += 0.01;
      return session.send("Input.dispatchTouchEvent", { type, touchPoints, timestamp });
    }
    for (let i = 0; i < 8; i++) {
      await touch(i === 0 ? "touchStart" : "touchMove", {
        x: paper.x + 100,
        y: paper.y + 30 + 35 * i,
      });
    }
    await touch("touchEnd");
    assert.equal(await page.getByText("Draw a digit here").count(), 0);
    await touch("touchStart", { x: button.x + 20, y: button.y + 20 });
    await touch("touchEnd");
    await page.getByText("Draw a digit here").waitFor();
  });
});
