import assert from "node:assert/strict";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { cache } from "../../scripts/lib/paths.mjs";
import { failure, HOSTILE, press, visit } from "./support.mjs";

const HUB = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/";
const FILES = ["tokenizer.json", "onnx/model_quantized.onnx"];
const [TOKENIZER, MODEL] = FILES;

const folder = join(cache, "demo");
const copyOf = (name) => join(folder, basename(name));

mkdirSync(folder, { recursive: true });
for (const name of FILES.filter((each) => !existsSync(copyOf(each)))) {
  const response = await fetch(HUB + name);
  assert.ok(response.ok, `${response.url} answered ${response.status}`);
  const partial = `${copyOf(name)}.${process.pid}`;
  writeFileSync(partial, await response.bytes());
  renameSync(partial, copyOf(name));
}

const PASSAGES = [
  "My puppy chewed through the sofa.",
  "Shares fell sharply after the announcement.",
  "Simmer the onions in butter.",
];

/** Each passage's cosine with a query, from ONNX Runtime with its optimiser off. */
const COSINES = {
  "a badly behaved dog": [0.46, 0.053, 0.06],
  "stock market news": [0.034, 0.406, 0.003],
};

/** The model rounds its activations to 8 bits, and runtimes differ in which way a few of them go. */
const TOLERANCE = 0.03;

async function assertRanks(page, query) {
  await page.getByLabel("Text to search").fill(`${PASSAGES.join(" ")}\n${HOSTILE}`);
  await page.getByLabel("Query").fill(query);
  await press(page, "Search");
  const matches = page.getByRole("list", { name: `Matches for ${query}` }).getByRole("listitem");
  await matches.getByText(HOSTILE, { exact: true }).waitFor();
  assert.equal(await page.locator("#injected").count(), 0);

  const cosines = COSINES[query];
  const best = PASSAGES[cosines.indexOf(Math.max(...cosines))];
  assert.equal(await matches.first().locator("p").innerText(), best);
  for (const [index, hasText] of PASSAGES.entries()) {
    const score = await matches.filter({ hasText }).locator("data").getAttribute("value");
    assert.ok(Math.abs(score - cosines[index]) < TOLERANCE, `${hasText} has ${score}`);
  }
}

test("search survives bad downloads, ranks by meaning, and downloads only once", async (t) => {
  const asked = [];
  const headers = { "access-control-allow-origin": "*" };
  const mishaps = [
    (route) => route.abort(),
    (route) => route.fulfill({ headers, contentType: "text/html", body: "<!doctype html>Log in" }),
    // This one is never answered.
    () => {},
  ];
  function answer(route) {
    const name = route.request().url().slice(HUB.length);
    asked.push(name);
    if (name === MODEL && mishaps.length > 0) return mishaps.shift()(route);
    return route.fulfill({ headers, path: copyOf(name) });
  }
  const prepare = (context) => context.route(`${HUB}**`, answer);
  const { page, errors } = await visit(t, "search", { prepare });

  await page.getByText("The first search downloads").waitFor();
  assert.deepEqual(asked, []);
  await press(page, "Search");
  await failure(page, /Could not load .*Failed to fetch/);
  // Chromium itself may log the request that failed.
  for (const error of errors.splice(0)) assert.match(error, /ERR_FAILED/);
  await press(page, "Search");
  await failure(page, /Could not load .*HTML/);
  await Promise.all([page.context().waitForEvent("request"), press(page, "Search")]);
  await press(page, "Cancel");

  await assertRanks(page, "a badly behaved dog");
  assert.deepEqual(asked.splice(0), [...FILES, MODEL, MODEL, MODEL]);
  await page.reload();
  await assertRanks(page, "stock market news");
  assert.deepEqual(asked, []);

  // A text without full stops does not stretch the page.
  await page.getByLabel("Text to search").fill("and so on ".repeat(2000));
  await page.getByText("1 passage ranked").waitFor();
  assert.ok((await page.getByRole("listitem").boundingBox()).height < 200);

  // A copy that has gone bad is dropped.
  await page.evaluate(
    async (url) => (await caches.open("heddle-demo")).put(url, Response.json({ error: "Log in" })),
    HUB + TOKENIZER,
  );
  await page.reload();
  await failure(page, `Could not load ${TOKENIZER}`);
  await assertRanks(page, "stock market news");
  assert.deepEqual(asked, [TOKENIZER]);
});
