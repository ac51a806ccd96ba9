import assert from "node:assert/strict";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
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
const expected = JSON.parse(python("make_models.py", folder, HOSTILE));

function assertNear(actual, wanted, tolerance) {
  assert.equal(actual.length, wanted.length);
  for (const [i, x] of actual.entries()) {
    assert.ok(Math.abs(x / wanted[i] - 1) < tolerance, `${actual} is not ${wanted}`);
  }
}

/** The parts of the page, and what a visitor does with them. */
function inspector(page) {
  const region = (name) => page.getByRole("region", { name, exact: true });
  const details = page.getByRole("complementary", { name: "Details" });
  const outputs = page.getByRole("list", { name: "Outputs" }).locator("p");
  const choose = (...names) =>
    page.locator("[type=file]").setInputFiles(names.map((name) => join(folder, name)));
  return {
    region,
    details,
    outputs,
    choose,
    diagram: page.locator(".diagram"),
    operators: page.locator(".node.operator .title"),
    path: () => page.getByRole("navigation", { name: "Path" }).textContent(),
    field: (name) => page.getByRole("textbox", { name, exact: true }),
    follow: (list, name) => region(list).getByRole("button", { name }).first().click(),
    isAt: (title, text) =>
      details
        .getByRole("status")
        .filter({ hasText: `${title}${text}` })
        .waitFor(),
    async open(name, nodes) {
      await choose(name);
      await page.getByRole("heading", { name: `${name}, ${nodes}` }).waitFor();
    },
    async find(query) {
      await page.getByRole("searchbox").fill(query);
      await page.getByRole("searchbox").press("Enter");
    },
    async run() {
      await press(page, "Run");
      return (await outputs.first().innerText()).split(", ").slice(0, 6).map(Number);
    },
    /** Presses a button, and Cancel as soon as that appears, before the worker can answer. */
    async startAndCancel(name) {
      await page.evaluate(() => {
        const observer = new MutationObserver(() => {
          const cancel = document.querySelector(".progress button");
          if (cancel) observer.disconnect();
          cancel?.click();
        });
        observer.observe(document.body, { childList: true, subtree: true });
      });
      await press(page, name);
    },
  };
}

test("the inspector", async (t) => {
  const { page } = await visit(t, "inspect");
  const { region, details, outputs, diagram, operators, ...ui } = inspector(page);
  const cellsOf = async (version) => {
    await page.getByRole("button", { name: "Measure", disabled: false }).waitFor();
    const row = page.getByRole("row", { name: new RegExp(`^${version}`) });
    return (await row.getByRole("cell").allInnerTexts()).map((text) => text.trim());
  };

  await t.test("freezes its sample, and shows the file that it hands over", async () => {
    await operators.getByText("BatchNormalization").first().waitFor();
    await press(page, "Freeze");
    await operators.getByText("Gelu").waitFor();
    assert.match((await cellsOf("Frozen"))[2], /^(0|< 0\.001)%$/);
    assert.equal(await focused(page), "Freeze");
    await page.getByText("one input only: the one under Run, with random floats").waitFor();
    const file = await loadOnnx(await download(page, "Download frozen"));
    assert.deepEqual(
      (await operators.allTextContents()).sort(),
      file.nodes.map(({ op }) => op).sort(),
    );
    await page.getByRole("rowheader", { name: `Frozen ${file.nodeCount} nodes` }).waitFor();

    await operators.getByText("Conv").first().click();
    await details
      .getByText(/^From /)
      .nth(1)
      .waitFor();
    await details.getByRole("button", { name: "image" }).press("Enter");
    await details.getByText("An input of the model").waitFor();
    assert.equal(await focused(page), "Graph");

    const shown = await ui.run();
    const { traceEvents } = JSON.parse(readFileSync(await download(page, "Trace")));
    assert.equal(await page.locator('.chart [aria-label="bar"] rect').count(), traceEvents.length);
    manualSeed(1);
    const session = await Session.create(file);
    const { probabilities } = await session.run({ image: rand([1, 3, 96, 96]) });
    assertNear(shown, probabilities.data.slice(0, 6), 1e-3);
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
    await ui.choose("lookup.onnx", "long.onnx");
    await failure(page, "Choose one model");
    await page.getByRole("heading", { name: "Untrained sample" }).waitFor();
  });

  await t.test("draws a model that it cannot load, and says why it does not run", async () => {
    await ui.open("unknown.onnx", "5 nodes");
    await failure(page, /not have the operator sky\.Levitate, so running.* not available/);
    assert.equal(await page.getByRole("button", { name: /^(Run|Freeze|Quantise)$/ }).count(), 0);
    await ui.isAt("sky.Levitate", HOSTILE);
    await press(page, "Main graph");
    await press(page, "Find sky.Levitate");
    await ui.follow("Matches", "Levitate");
    await ui.isAt("sky.Levitate", HOSTILE);
    await page.locator(".node.unknown").getByText("unknown operator").waitFor();
    assert.deepEqual(await operators.allTextContents(), ["Levitate", "Neg"]);
    await details.getByText("float16, 2 × 3").waitFor();
    assert.equal(await region("Attributes").locator("dl").textContent(), "height3");
    await ui.follow("Reads", "Relu");
    await operators.getByText("If").waitFor();

    await ui.open("misfit.onnx", "1 node");
    await failure(page, /could not load this model.*MatMul/);
    await operators.getByText("MatMul").waitFor();
  });

  await t.test("asks for external data, and runs a model with hostile names", async () => {
    await ui.open("lookup.onnx", "2 nodes");
    await failure(page, "keeps its weights in lookup.data");
    const [chooser] = await Promise.all([
      page.waitForEvent("filechooser"),
      press(page, "Add that file"),
    ]);
    await chooser.setFiles(join(folder, "lookup.data"));
    await details.getByText("From 0 to 29, mean 14.5.").waitFor();
    await ui.isAt("Gather", HOSTILE);

    const length = ui.field(`length${HOSTILE}`);
    await length.fill("7");
    assert.deepEqual(await ui.run(), [21, 28, 35]);
    await ui.field("tokens").fill("10");
    await press(page, "Run");
    await failure(page, /did not run on these inputs.*Gather/);
    await pick(page, "WebGPU");
    await length.fill("2");
    await ui.field("tokens").fill("[0, 9]");
    assert.deepEqual(await ui.run(), [27, 29, 31]);
    assert.ok(Number(await stat(page, "On the GPU").innerText()) > 0);
    await pick(page, "CPU");
    await ui.find("onerror");
    await operators.getByText("ReduceSum").click();
    await details.getByText("= 0", { exact: true }).waitFor();
    assert.equal(await page.locator("#injected").count(), 0);
  });

  await t.test("opens branches and loops, by pointer and by keyboard", async () => {
    await ui.open("branches.onnx", "8 nodes");
    await page.locator(".node").getByText("5 nodes inside").dblclick();
    await operators.getByText("Loop").click();
    assert.deepEqual(await operators.allTextContents(), ["Mul", "Loop"]);
    await diagram.press("Enter");
    await operators.getByText("Sin").waitFor();
    assert.equal(await ui.path(), "Main graphIf then_branchLoop body");
    assert.equal(await focused(page), "Graph");
    await page.keyboard.press("Backspace");
    await ui.isAt("Loop", "a");
    await press(page, "Main graph");
    await press(page, "Open else_branch, 1 node");
    await operators.getByText("Div").waitFor();
  });

  await t.test("finds nodes at any depth, and links them both ways", async () => {
    await ui.find("SCALE");
    await page.getByText("2 of 2").waitFor();
    await ui.isAt("Div", "scale");
    await page.keyboard.press("Shift+Enter");
    await ui.isAt("Mul", "scale");
    await ui.follow("Reads", "gain");
    await ui.isAt("gain", "A weight");
    assert.deepEqual(await region("Gives").getByRole("button").allInnerTexts(), [
      "Mul scale in then_branch",
      "Div scale in else_branch",
    ]);
    await press(page, "Operators");
    await press(page, "Sin 1");
    await page.keyboard.press("Enter");
    await ui.follow("Gives", "Add");
    await ui.follow("Reads", "input x");
    await ui.isAt("x", "An input of the model");
    await ui.follow("Gives", "Add next in body");
    await operators.getByText("Sin").waitFor();
    assert.equal(await page.locator(".node:has(.match) .title").textContent(), "Sin");
    await page.getByRole("searchbox").fill("nothing like it");
    await page.getByText("No node, weight or value").waitFor();
  });

  await t.test("runs on typed values, and times the steps of the branch that ran", async () => {
    await ui.field("n").fill("3");
    await ui.field("x").fill(expected.branches.x.join(" "));
    assertNear(await ui.run(), expected.branches[16000], 1e-5);
    await ui.follow("Steps", "scale in then_branch");
    await ui.isAt("Mul", "scale");
    await operators.getByText("Loop").click();
    await details.getByRole("button", { name: "show its steps" }).click();
    assert.equal(await focused(page), "Steps");
    const inLoop = await region("Steps").getByRole("listitem").allInnerTexts();
    assert.ok(inLoop.some((step) => step.includes("in body")));
    assert.ok(!inLoop.some((step) => step.includes("scale")));

    await ui.field("sr").fill("8000");
    await page.getByText("The results below are for earlier inputs").waitFor();
    assertNear(await ui.run(), expected.branches[8000], 1e-5);
    await ui.follow("Steps", "scale in else_branch");
    await ui.isAt("Div", "scale");
    await page.locator(".node .time").waitFor();
    await ui.field("sr").fill("9007199254740993");
    await ui.run();
    assert.equal(await outputs.last().innerText(), "9007199254740993");

    await ui.startAndCancel("Run");
    await page.getByText("The run was cancelled").waitFor();
    assert.equal(await outputs.count(), 0);
    assertNear(await ui.run(), expected.branches[8000], 1e-5);
  });

  await t.test("says what is wrong with a value, and keeps what was typed", async () => {
    for (const [name, text, problem] of [
      ["sr", "16 kHz", "“kHz” is not a whole number."],
      ["sr", "1, 2", "This input is a scalar, so it takes one value, not 2."],
      ["sr", "9223372036854775808", "does not fit int64"],
      ["sr", "random", "Only floats can be random."],
      ["n", "-1", "A size is a whole number"],
      ["x", "1e39", "1e39 is too large for float32."],
      ["x", "1 2 3 4", "takes one value or 3, not 4. Set n to 4 to use these."],
    ]) {
      const before = await ui.field(name).inputValue();
      await ui.field(name).fill(text);
      await page.getByText(problem).waitFor();
      await ui.field(name).fill(before);
    }
    await ui.field("x").fill(HOSTILE);
    await press(page, "Run");
    await failure(page, "Correct the marked input");
    assert.equal(await page.evaluate(() => document.activeElement.value), HOSTILE);

    await page.reload();
    await operators.first().waitFor();
    await ui.open("branches.onnx", "8 nodes");
    assert.equal(await ui.field("x").inputValue(), HOSTILE);
    assert.equal(await ui.field("sr").inputValue(), "9007199254740993");
    assert.equal(await page.getByRole("searchbox").inputValue(), "nothing like it");
  });

  await t.test("gives the range of all of a weight's elements, in any dtype", async () => {
    await ui.open("weights.onnx", "9 nodes");
    for (const [dtype, [least, most, mean, notFinite]] of Object.entries(expected.ranges)) {
      await ui.find(`${dtype} weight`);
      await ui.isAt(`${dtype} weight`, "A weight");
      const text = await details.getByText(/^From /).innerText();
      const [, ...shown] = /^From (\S+) to (\S+), mean (\S+)\.$/.exec(text);
      assert.deepEqual(
        shown.slice(0, 2),
        [least, most].map((end) => end.replace(/\.0$/, "")),
      );
      assertNear([Number(shown[2])], [mean], 1e-3);
      const note = details.getByText(`NaN or infinite: ${notFinite} of`);
      assert.equal(await note.count(), Math.sign(notFinite));
    }
    await ui.find("limits weight");
    await details.getByText("= 9223372036854775807, -9007199254740993").waitFor();
  });

  await t.test("quantises, with the sizes and errors of the files that it hands over", async () => {
    await ui.open("dense.onnx", "3 nodes");
    const x = JSON.stringify(Array.from({ length: 64 }, (_, i) => +Math.sin(i).toFixed(3)));
    await ui.field("x").fill(x);
    await ui.startAndCancel("Quantise");
    await page.getByText("Quantising to int8 was cancelled").waitFor();
    assert.equal(await page.getByRole("table").count(), 0);

    const original = join(folder, "dense.onnx");
    const kilobytes = (path) => `${+(statSync(path).size / 1000).toPrecision(3)} kB`;
    for (const to of ["float16", "int8", "int4"]) {
      await region("Freeze and quantise").getByRole("radio", { name: to }).click();
      await press(page, "Quantise");
      await page.getByRole("rowheader", { name: to }).waitFor();
      const [size, time, error] = await cellsOf(to);
      const file = join(folder, `${to}.onnx`);
      copyFileSync(await download(page, `Download ${to}`), file);
      assert.equal(size, kilobytes(file));
      assert.match(time, /^[\d.]+ ms$/);
      // ONNX's evaluator lacks the operator for blocks of 4 bits.
      if (to === "int4") continue;
      const measured = Number(python("measure_error.py", original, file, x));
      assertNear([Number.parseFloat(error) / 100], [measured], 0.01);
    }
    await operators.getByText("MatMulNBits").first().waitFor();
    assert.equal((await cellsOf("Original"))[0], kilobytes(original));
    await page.getByText("one input only: the one under Run.").waitFor();

    // Other inputs make the figures stale.
    await ui.field("x").fill("1");
    assert.deepEqual((await cellsOf("int8")).slice(1, 3), ["–", "–"]);
    await press(page, "Measure");
    assert.match((await cellsOf("int8"))[2], /%$/);

    await page.setViewportSize({ width: 390, height: 800 });
    await ui.run();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
    await page.setViewportSize({ width: 1280, height: 720 });
    await ui.open("int8.onnx", "");
    await press(page, "Quantise");
    await failure(page, /Could not quantise this model.*already/);
    await ui.open("noisy.onnx", "1 node");
    await press(page, "Freeze");
    await page.getByText("The original differs from itself").waitFor();
  });

  await t.test("draws 3,000 dropped nodes, with each DequantizeLinear by its reader", async () => {
    const dataTransfer = await page.evaluateHandle(
      (bytes) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "long.onnx"));
        return transfer;
      },
      [...readFileSync(join(folder, "long.onnx"))],
    );
    await page.dispatchEvent("main", "drop", { dataTransfer });
    await page.getByRole("heading", { name: "long.onnx, 3,000 nodes" }).waitFor();
    await ui.find("b437");
    await details.getByText("= 1, 2, 3, 37").waitFor();
    const nodeNamed = (name) => page.locator(`.node:has(> title:text-is("${name}"))`);
    const [reader, dequantizer] = [
      await nodeNamed("b437").boundingBox(),
      await nodeNamed("w437").boundingBox(),
    ];
    assert.ok(Math.hypot(reader.x - dequantizer.x, reader.y - dequantizer.y) < 200);

    await page.locator(".edge.stubs").first().waitFor({ state: "attached" });

    const boxes = await page
      .locator(".node .box")
      .evaluateAll((all) =>
        all.map((rect) => ["x", "y", "width"].map((name) => rect[name].baseVal.value)),
      );
    const overlaps = ([x, y, width], i) =>
      boxes.some(
        ([left, top], j) => j !== i && Math.abs(top - y) < 44 && left >= x && left < x + width,
      );
    assert.deepEqual(boxes.filter(overlaps), []);
  });

  await t.test("shows them all in an overview, and moves through them by keyboard", async () => {
    await diagram.press("0");
    const overview = page.getByRole("img", { name: "The whole graph" });
    await overview.locator(".cells").waitFor();
    const paths = await overview
      .locator(".cells path")
      .evaluateAll((all) => all.map((path) => path.getAttribute("d")).join(""));
    const cells = Array.from(paths.matchAll(/M(.*?),(.*?)h(.*?)v(.*?)h/g), (m) => m.map(Number));
    const { width, height } = await overview.boundingBox();
    assert.equal(cells.length, 3002);
    assert.ok(cells.every(([, x, y]) => x > -1 && x < width && y > -1 && y < height));
    const covered = cells.reduce((sum, [, , , across, down]) => sum + across * down, 0);
    assert.ok(covered > 0.05 * width * height, `${covered} of ${width * height}`);
    const [, x, y] = cells.reduce((a, b) => (b[1] > a[1] ? b : a));
    await overview.click({ position: { x: x + 1, y: y + 1 } });
    await details
      .getByRole("status")
      .getByText(/^[abcwx](5[5-9]\d|600)$/)
      .first()
      .waitFor();

    await ui.find("x0");
    await diagram.press("p");
    await details.getByText("An output of the model").waitFor();
    const picked = () => page.locator(".highlight rect").boundingBox();
    const [view, last] = [await diagram.boundingBox(), await picked()];
    assert.ok(last.y > view.y && last.y < view.y + view.height);
    await diagram.press("ArrowRight");
    assert.ok((await picked()).x < last.x - 50);
    await diagram.press("+");
    assert.ok((await picked()).width > 1.3 * last.width);
  });
});

test("Cancel ends work that never pauses, and loses no version of the model", async (t) => {
  const { page } = await visit(t, "inspect", { gpu: false });
  const ui = inspector(page);
  await ui.operators.first().waitFor();
  const [worker] = await Promise.all([page.waitForEvent("worker"), ui.open("dense.onnx", "")]);
  await press(page, "Quantise");
  await page.getByRole("button", { name: "Measure", disabled: false }).waitFor();
  const before = await ui.run();

  // This stands for the freezing of a very large model: the worker hears no more messages.
  await worker.evaluate(() => {
    setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));
  });
  await press(page, "Freeze");
  await press(page, "Cancel");
  await page.getByText("Freezing was cancelled").waitFor();
  assert.deepEqual(await ui.run(), before);
  await ui.region("Run the int8 model").waitFor();
  await press(page, "Freeze");
  await page.getByRole("rowheader", { name: "Frozen" }).waitFor();
});

test("the inspector says when its engine does not load, and tries the same file again", async (t) => {
  const prepare = (context) => context.route(/\.wasm$/, (route) => route.fulfill({ status: 404 }));
  const { page, errors } = await visit(t, "inspect", { plain: true, gpu: false, prepare });
  await failure(page, "The engine did not load");
  await Promise.all([page.waitForEvent("worker"), inspector(page).choose("dense.onnx")]);
  await failure(page, "The engine did not load");
  await page.context().unroute(/\.wasm$/);
  await press(page, "Try again");
  await page.getByRole("heading", { name: "dense.onnx, 3 nodes" }).waitFor();
  for (const error of errors.splice(0)) assert.match(error, /404/);
});
