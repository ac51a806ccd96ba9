import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { cache } from "../../scripts/lib/paths.mjs";
import { MINILM } from "../../web/src/search/model.ts";
import { urlOf } from "../../web/src/shared/models/source.ts";
import { MISHAPS, serveHub } from "./hub.mjs";
import { failure, HOSTILE, PHONE, pick, press, visit } from "./support.mjs";

const { repository: REPOSITORY, model: MODEL } = MINILM;
const FILES = Object.keys(MINILM.sizes);

const folder = join(cache, "demo");
const copyOf = (name) => join(folder, basename(name));

mkdirSync(folder, { recursive: true });
for (const name of FILES.filter((each) => !existsSync(copyOf(each)))) {
  const response = await fetch(urlOf(MINILM, name));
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

const matchesFor = (page, query) =>
  page.getByRole("list", { name: `Matches for ${query}` }).getByRole("listitem");

async function assertRanks(page, query) {
  await page.getByLabel("Text to search").fill(`${PASSAGES.join(" ")}\n${HOSTILE}`);
  await page.getByLabel("Query").fill(query);
  await press(page, "Search");
  await assertScores(page, query);
}

async function assertScores(page, query) {
  const matches = matchesFor(page, query);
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

const hubFor = (t) =>
  serveHub(
    t,
    REPOSITORY,
    Object.fromEntries(FILES.map((name) => [name, readFileSync(copyOf(name))])),
  );

test("search survives bad downloads, ranks by meaning, and downloads only once", async (t) => {
  const { prepare, asked, mishaps } = await hubFor(t);
  const { page, errors } = await visit(t, "search", { prepare });
  mishaps.push(MISHAPS.refused, MISHAPS.loginPage, MISHAPS.stalled);

  await page.getByText("The first search downloads").waitFor();
  assert.deepEqual(asked, []);
  await press(page, "Search");
  await failure(page, /The model did not download.*503/);
  // Chromium itself may log the request that failed.
  for (const error of errors.splice(0)) assert.match(error, /503/);
  await press(page, "Try again");
  await failure(page, /The model did not download.*HTML/);
  await press(page, "Try again");
  await page.getByText(/^Downloading .* of/).waitFor();
  await press(page, "Cancel");
  await page.getByText("Cancelled.").waitFor();

  await assertRanks(page, "a badly behaved dog");
  assert.deepEqual(asked.splice(0), [...FILES, MODEL, MODEL, MODEL]);

  // The visitor's text and query are searched again at once.
  await page.reload();
  await matchesFor(page, "a badly behaved dog").getByText(PASSAGES[0]).waitFor();
  await assertRanks(page, "stock market news");
  await pick(page, "WebGPU");
  await assertScores(page, "stock market news");
  assert.deepEqual(asked, []);
});

test("on a phone, the best sentence is whole, and a cancelled search shows no old ones", async (t) => {
  const { prepare } = await hubFor(t);
  const { page } = await visit(t, "search", { prepare, gpu: false, ...PHONE });
  const text = page.getByLabel("Text to search");
  const best = [
    "Dr. J. H. Watson, late of the U.S. Army, prescribed two kinds of",
    "pills and a syrup for the fever, to be taken with water every four",
    "hours until the patient could get out of bed without any help.",
  ];
  await text.fill([...best, PASSAGES[1]].join("\r\n"));
  await page.getByLabel("Query").fill("medicine");
  await press(page, "Search");
  const first = matchesFor(page, "medicine").first().locator("p");
  assert.equal(await first.innerText(), best.join(" "));
  assert.ok(await first.evaluate((p) => p.scrollHeight <= p.clientHeight));

  await text.fill(Array.from({ length: 5000 }, (_, i) => `Parcel ${i} was sent today.`).join(" "));
  await page.getByText(/^Reading passage \d+ of 5,000/).waitFor();
  await press(page, "Cancel");
  await page.getByText("Cancelled.").waitFor();
  assert.equal(await page.getByRole("listitem").or(page.getByText("ranked in")).count(), 0);
});
