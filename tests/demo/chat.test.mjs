import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { fixture, folderOf, MISHAPS, serveHub } from "./hub.mjs";
import { getModel, pressAtFirstWords, ready, useFolder } from "./model-card.mjs";
import { failure, focused, HOSTILE, pick, press, python, stat, visit } from "./support.mjs";

const { files, expected } = fixture("chat");
const { "model.onnx": onnx, "chat_template.jinja": template, ...texts } = files;

/** The hub's SmolLM2 has its template among its tokenizer's settings, and its graphs in onnx/. */
const REPOSITORY = {
  ...texts,
  "tokenizer_config.json": Buffer.from(
    JSON.stringify({ ...JSON.parse(texts["tokenizer_config.json"]), chat_template: `${template}` }),
  ),
  "onnx/model_q4.onnx": onnx,
};

async function open(t, options) {
  const hub = await serveHub(t, "HuggingFaceTB/SmolLM2-135M-Instruct", REPOSITORY);
  return { hub, ...(await visit(t, "chat", { prepare: hub.prepare, ...options })) };
}

const field = (page) => page.getByLabel("Message", { exact: true });
const said = (page, name) => page.getByRole("article", { name }).locator(".text");

/** The last answer, once it has ended. */
async function answer(page) {
  await page.getByRole("button", { name: "Send" }).waitFor();
  return said(page, "Model").last().textContent();
}

async function ask(page, text) {
  await field(page).fill(text);
  await field(page).press("Enter");
  return answer(page);
}

async function edit(page, place, text) {
  await page.getByRole("button", { name: "Edit" }).nth(place).click();
  await page.getByLabel("Edited message").fill(text);
  await page.keyboard.press("Enter");
  return answer(page);
}

test("chat answers as transformers does", async (t) => {
  const { page } = await open(t, { gpu: false });
  await getModel(page);
  await ready(page);
  assert.ok(await page.evaluate(() => crossOriginIsolated));

  await t.test("streams whole characters", async () => {
    const seen = await page.evaluateHandle(() => {
      const texts = new Set();
      const note = () => texts.add(document.querySelector(".reply .text")?.textContent ?? "");
      const changes = { subtree: true, childList: true, characterData: true };
      new MutationObserver(note).observe(document.body, changes);
      return texts;
    });
    assert.equal(await ask(page, "Hello"), expected.Hello);
    const steps = await seen.evaluate((texts) => [...texts]);
    assert.ok(steps.length > 4, `${steps}`);
    for (const step of steps) assert.ok(expected.Hello.startsWith(step), step);
    assert.ok(Number.parseFloat(await stat(page, "Tokens a second").innerText()) > 0);
  });

  await t.test("follows an edit, and keeps the earlier version", async () => {
    await press(page, "Clear");
    await ask(page, "I like red");
    assert.equal(await ask(page, "What do I like?"), expected["I like red / What do I like?"]);
    assert.ok(Number(await stat(page, "Tokens reused").innerText()) > "I like red".length);
    await edit(page, 0, "I like blue");
    assert.deepEqual(await said(page, "You").allTextContents(), ["I like blue"]);
    assert.equal(await ask(page, "What do I like?"), expected["I like blue / What do I like?"]);
    await press(page, "Earlier version");
    assert.equal(await answer(page), expected["I like red / What do I like?"]);
  });

  await t.test("stops, and goes on from there", async () => {
    await press(page, "Clear");
    await pressAtFirstWords(page, ".reply .text", ".talk > .composer button");
    const stopped = await ask(page, "Spell");
    assert.ok(stopped.length < 14 && expected.Spell.startsWith(stopped), stopped);
    // An answer pauses after a quarter of the context, which is 48 tokens.
    await press(page, "Continue");
    assert.equal(await answer(page), expected.Spell.slice(0, stopped.length + 48));
    await press(page, "Continue");
    assert.equal(await answer(page), expected.Spell);
    assert.equal(await page.getByText("Unfinished").count(), 0);
  });
});

// A software GPU takes long over each token, so this asks for few.
test("chat answers on WebGPU, and a change of device loses no words", async (t) => {
  const { page } = await open(t);
  await field(page).fill("Flip");
  await pick(page, "WebGPU");
  await getModel(page);
  await ready(page);
  await press(page, "Send");
  assert.equal(await answer(page), expected.Flip);

  await press(page, "Clear");
  await pressAtFirstWords(page, ".reply .text", ".engine label:first-child input");
  assert.equal(await ask(page, "Hello"), expected.Hello);
  assert.ok(await page.getByRole("radio", { name: "CPU" }).isChecked());
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("two tabs do not replace each other's text", async (t) => {
  const { page: first } = await open(t, { gpu: false });
  const second = await first.context().newPage();
  await second.goto(first.url());
  await second.locator('.build[data-ready="true"]').waitFor();

  // A tab in which nothing was typed follows the other, so its next message adds to the conversation.
  await field(first).fill("One");
  await press(first, "Send");
  await said(second, "You").getByText("One").waitFor();

  await field(first).fill("First draft");
  await field(second).fill("Second draft");
  await Promise.all([first.reload(), second.reload()]);
  assert.equal(await field(first).inputValue(), "First draft");
  assert.equal(await field(second).inputValue(), "Second draft");
});

test("chat survives bad downloads, and works with the hub gone", async (t) => {
  const { page, hub, errors } = await open(t, {
    gpu: false,
    viewport: { width: 390, height: 844 },
  });
  await field(page).fill("Markup");
  await press(page, "Send");
  await page.getByText("Waiting for the model").waitFor();
  await field(page).fill(HOSTILE);
  await page.getByRole("button", { name: "Download 184 MB" }).last().waitFor();
  assert.deepEqual(hub.asked, []);

  hub.mishaps.push(MISHAPS.refused, MISHAPS.broken, MISHAPS.loginPage, MISHAPS.stalled);
  for (const cause of [/503/, /could not read onnx\/model_q4\.onnx: (?!the server)/, /HTML page/]) {
    await getModel(page);
    await failure(page, new RegExp(`did not download.*${cause.source}`));
  }
  await getModel(page);
  await page
    .getByText(/^Downloading [\d.]+ MB of 184 MB/)
    .first()
    .waitFor();
  await press(page, "Cancel");
  await page.getByText("Cancelled. The model is not loaded.").waitFor();
  // Chromium itself logs the requests that failed.
  for (const error of errors.splice(0)) assert.match(error, /^Failed to load resource/);

  await getModel(page);
  assert.equal(await answer(page), expected.Markup);
  await page.getByText("Kept on this device, 184 MB").waitFor();
  assert.equal(hub.asked.filter((path) => path === "tokenizer.json").length, 1);

  // A kept file that has gone bad is downloaded again.
  await page.evaluate(async () => {
    const cache = await caches.open((await caches.keys())[0]);
    const request = (await cache.keys()).find(({ url }) => url.endsWith("/tokenizer.json"));
    await cache.put(request, Response.json({ error: "Log in" }));
  });
  hub.asked.length = 0;
  await page.reload();
  await ready(page);
  assert.deepEqual(hub.asked, ["tokenizer.json"]);

  // The second visit also begins with an engine that does not load.
  hub.close();
  await page.context().route("**/*.wasm", (route) => route.fulfill({ status: 404 }));
  await page.reload();
  await failure(page, "The engine did not load");
  await page.context().unroute("**/*.wasm");
  await press(page, "Try again");
  for (const error of errors.splice(0)) assert.match(error, /404/);
  await ready(page);
  assert.equal(await field(page).inputValue(), HOSTILE);
  assert.equal(await answer(page), expected.Markup);
  await press(page, "Send");
  await answer(page);
  assert.deepEqual(await said(page, "You").allTextContents(), ["Markup", HOSTILE]);
  assert.equal(await page.locator("#injected").count(), 0);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);

  await press(page, "Remove");
  await page.getByText("Not kept on this device").waitFor();
  await page.reload();
  await page.getByText("It downloads once").waitFor();
  await page.getByRole("button", { name: "Download 184 MB" }).last().waitFor();
});

test("chat takes a folder", async (t) => {
  const { page, hub } = await open(t, { gpu: false });
  const optimum = folderOf(t, "optimum", files);
  const graph = join(optimum, "model.onnx");
  python("split_weights.py", graph, join(optimum, "split.onnx"));
  const read = (name) => readFileSync(join(optimum, name));
  const { "config.json": _, "generation_config.json": __, ...tokenizer } = texts;
  const genai = {
    ...tokenizer,
    "chat_template.jinja": template,
    "genai_config.json": JSON.stringify({ model: { context_length: 192 } }),
    "model.onnx": read("split.onnx"),
  };

  await t.test("says what is missing", async () => {
    for (const [contents, message] of [
      [{ "notes.txt": "" }, "The folder “mine” has no .onnx file"],
      [{ "model.onnx": onnx }, "has model.onnx, but no tokenizer.json or tokenizer_config.json"],
      [{ ...texts, "model.onnx": onnx }, "has no chat template"],
      [{ ...files, "tokenizer.json": "{" }, "could not read tokenizer.json"],
      [{ ...files, "model.onnx": "version https://git-lfs.github.com/spec/v1" }, "Git LFS pointer"],
      [genai, "The folder has no model.onnx.data"],
      [fixture("whisper").files, "has a model with an encoder"],
    ]) {
      await useFolder(page, folderOf(t, "mine", contents));
      await failure(page, message);
    }
  });

  await t.test("finds the model in each layout", async () => {
    for (const folder of [
      folderOf(t, "clone", { ...REPOSITORY, "onnx/model_fp16.onnx": "no model" }),
      folderOf(t, "exported", files),
      folderOf(t, "genai", { ...genai, "model.onnx.data": read("model.onnx.data") }),
    ]) {
      await useFolder(page, folder);
      await page.getByRole("heading", { name: basename(folder) }).waitFor();
      assert.equal(await ask(page, "Hello"), expected.Hello);
      await press(page, "Clear");
    }
    assert.deepEqual(hub.asked, []);
  });

  await t.test("draws another answer for a retry", async () => {
    assert.equal(await ask(page, "Flip"), expected.Flip);
    // The model says Tails about two times in five.
    for (let tries = 0; tries < 50 && (await answer(page)) !== "Tails"; tries++) {
      await page.getByRole("button", { name: "Retry" }).press("Enter");
    }
    assert.equal(await answer(page), "Tails");
    assert.equal(await focused(page), "Message");
  });

  await t.test("takes a special token's name as text", async () => {
    await press(page, "Clear");
    await ask(page, "<|end|>");
    await press(page, "Retry");
    await answer(page);
    // A retry reuses all but the last token of its prompt: two of the template's, and these bytes.
    assert.equal(await stat(page, "Tokens reused").innerText(), `${2 + "<|end|>".length}`);
  });

  await t.test("leaves out old messages when the context is full", async () => {
    await press(page, "Clear");
    for (let turn = 0; turn < 7; turn++) await ask(page, "I like red");
    assert.equal(await page.getByText("The context is full").count(), 0);
    assert.equal(await ask(page, "What do I like?"), expected["I like red / What do I like?"]);
    await page.getByText("The context is full").waitFor();

    await ask(page, "x".repeat(200));
    await failure(page, "This message has 203 tokens, and the model has room for 144");
    await edit(page, -1, "I like blue");
    assert.equal(await ask(page, "What do I like?"), expected["I like blue / What do I like?"]);
    await press(page, "Clear");
    await press(page, "Undo clear");
    assert.equal(await said(page, "You").count(), 10);
  });
});
