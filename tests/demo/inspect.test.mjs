import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { loadOnnx, manualSeed, rand, Session } from "heddle";
import {
  download,
  failure,
  focused,
  HOSTILE,
  pick,
  press,
  python,
  stat,
  visit,
} from "./support.mjs";

const folder = mkdtempSync(join(tmpdir(), "heddle-"));
after(() => rmSync(folder, { recursive: true }));
python("make_models.py", folder, HOSTILE);

const choose = (page, ...names) =>
  page.locator("[type=file]").setInputFiles(names.map((name) => join(folder, name)));

async function run(page) {
  await press(page, "Run");
  const text = await page.getByRole("list", { name: "Outputs" }).locator("p").innerText();
  return text.split(", ").slice(0, 6).map(Number);
}

test("the inspector", async (t) => {
  const { page } = await visit(t, "inspect");
  const details = page.getByRole("complementary", { name: "Details" });
  const operators = page.locator(".node:not(.port) text:not(.shape)");

  await t.test("freezes its sample, and shows the file that it hands over", async () => {
    await operators.getByText("BatchNormalization").first().waitFor();
    const before = await operators.count();
    await press(page, "Freeze");
    await operators.getByText("Gelu").waitFor();
    assert.equal(await focused(page), "Download");
    const file = await loadOnnx(await download(page, "Download"));
    assert.deepEqual(
      await operators.allTextContents(),
      file.nodes.map(({ op }) => op),
    );
    assert.equal(await stat(page, "Nodes").innerText(), `${before} → ${file.nodeCount}`);

    // Folding a batch norm makes a filter and a bias that have no names.
    await operators.getByText("Conv").first().click();
    await details
      .getByText(/^From /)
      .nth(1)
      .waitFor();
    await details.getByRole("button", { name: "image" }).press("Enter");
    await details.getByText("An input of the model").waitFor();
    assert.equal(await focused(page), "Graph");

    const shown = await run(page);
    const { traceEvents } = JSON.parse(readFileSync(await download(page, "Trace")));
    assert.equal(await page.locator('.chart [aria-label="bar"] rect').count(), traceEvents.length);
    manualSeed(1);
    const session = await Session.create(file);
    const { probabilities } = await session.run({ image: rand([1, 3, 96, 96]) });
    for (const [i, x] of shown.entries()) assert.ok(Math.abs(probabilities.data[i] / x - 1) < 1e-3);
  });

  await t.test("says what is wrong with a file, and keeps the model that it has", async () => {
    for (const [text, cause] of [
      ["", "it holds no graph"],
      ["Dear diary", "not a valid ONNX model"],
      ["<!doctype html>", "an HTML page"],
      ["version https://git-lfs.github.com/spec/v1", "a Git LFS pointer"],
    ]) {
      const file = { name: `${text.length}${HOSTILE}`, mimeType: "", buffer: Buffer.from(text) };
      await page.locator("[type=file]").setInputFiles(file);
      await failure(page, new RegExp(`Could not open ${RegExp.escape(file.name)}: .*${cause}`));
    }
    await choose(page, "unknown.onnx");
    await failure(page, "Levitate");
    await choose(page, "lookup.onnx");
    await failure(page, /"lookup.data".*choose that file together with the model/);
    await choose(page, "lookup.onnx", "long.onnx");
    await failure(page, "Choose one model");
    await page.getByRole("heading", { name: "Untrained sample" }).waitFor();
  });

  await t.test("runs a model with external data, tokens and hostile names", async () => {
    await choose(page, "lookup.data", "lookup.onnx");
    await details.getByText("From 0 to 29, mean 14.5.").waitFor();
    await details.getByText(HOSTILE, { exact: true }).waitFor();
    await page.getByLabel(`length${HOSTILE}`).fill("7");
    assert.deepEqual(await run(page), [21, 28, 35]);
    await pick(page, "WebGPU");
    await page.getByLabel(`length${HOSTILE}`).fill("2");
    assert.deepEqual(await run(page), [6, 8, 10]);
    assert.ok(Number(await stat(page, "On the GPU").innerText()) > 0);
    await pick(page, "CPU");
    await operators.getByText("ReduceSum").click();
    await details.getByText("= 0", { exact: true }).waitFor();
    assert.equal(await page.locator("#injected").count(), 0);
  });

  await t.test("draws 1,000 dropped nodes, and moves through them by keyboard", async () => {
    const dataTransfer = await page.evaluateHandle(
      (bytes) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "long.onnx"));
        return transfer;
      },
      [...readFileSync(join(folder, "long.onnx"))],
    );
    await page.dispatchEvent("main", "drop", { dataTransfer });
    await page.locator(".node").nth(1001).waitFor({ state: "attached" });
    assert.equal(await operators.count(), 1000);

    const boxes = await page
      .locator(".node rect")
      .evaluateAll((all) =>
        all.map((rect) => ["x", "y", "width"].map((name) => rect[name].baseVal.value)),
      );
    const overlaps = ([x, y, width], i) =>
      boxes.some(
        ([left, top], j) => j !== i && Math.abs(top - y) < 44 && left >= x && left < x + width,
      );
    assert.deepEqual(boxes.filter(overlaps), []);

    const diagram = page.locator(".diagram");
    const frame = async () => [
      await diagram.boundingBox(),
      await page.locator(".highlight rect").boundingBox(),
    ];
    await diagram.press("p");
    await diagram.press("p");
    await details.getByText("An output of the model").waitFor();

    const [view, picked] = await frame();
    assert.ok(picked.y > view.y && picked.y < view.y + view.height);
    await diagram.press("ArrowRight");
    assert.ok((await frame())[1].x < picked.x - 50);
    await diagram.press("+");
    assert.ok((await frame())[1].width > 1.3 * picked.width);
  });
});
