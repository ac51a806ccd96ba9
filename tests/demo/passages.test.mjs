// How the search page cuts a text into passages, and groups them. These need no browser.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { batchesOf } from "../../web/src/search/batches.ts";
import { passagesOf } from "../../web/src/search/passages.ts";

const cut = (text) => [...passagesOf(text)];

const SENTENCES = [
  "Dr. Watson prescribed rest to Mrs. Hudson.",
  "The U.S. Army left at 5 p.m. on Jan. 5.",
  "J. R. R. Tolkien wrote about elves, e.g. The Silmarillion.",
  "He moved to the U.S.",
  "Then he lived on Elm St.",
  "It costs $3.50 (see Fig. 2 and No. 4).",
  "Was it Brown v. Board?",
  "“Yes,” said Prof. Moriarty.",
  "Take vitamin C.",
  "The end came in London, where Sherlock Holmes met Inspector Lestrade in Baker Street.",
];

test("abbreviations and initials end no sentence, unless another begins", () => {
  assert.deepEqual(cut(SENTENCES.join(" ")), SENTENCES);
  assert.deepEqual(cut(SENTENCES.join("\n")), SENTENCES);
});

test("wrapped lines are joined, at any width and with any line ending", () => {
  for (let width = 40; width <= 100; width++) {
    const lines = SENTENCES.join(" ").match(new RegExp(`\\S.{0,${width - 1}}(?= |$)`, "g"));
    for (const ending of ["\n", "\r\n", "\r", " \n  ", "\n> "]) {
      assert.deepEqual(cut(lines.join(ending)), SENTENCES, `at ${width} columns`);
    }
  }
  assert.deepEqual(cut("This remedy is a well-\nknown one."), ["This remedy is a well-known one."]);
});

test("headings, list items and lines without full stops stay apart", () => {
  const text = [
    ...["# Opening hours", "we open at nine.", "", "Returns", "======="],
    ...["Bring the parcel back to any of our shops within a", "month of the day that it came."],
    ...["- keep the receipt and the box that the goods", "  arrived in", "- bring a card"],
    ...["1. Pack it", "2. Post it", "", "apples", "pears", "", "Refunds"],
    ...["Refunds reach your account within five working days.", ""],
    ...["Buy milk from the corner shop on the way home", "Call the dentist about the appointment"],
  ];
  assert.deepEqual(cut(text.join("\r\n")), [
    ...["# Opening hours", "we open at nine.", "Returns"],
    "Bring the parcel back to any of our shops within a month of the day that it came.",
    ...["- keep the receipt and the box that the goods arrived in", "- bring a card"],
    ...["1. Pack it", "2. Post it", "apples", "pears", "Refunds"],
    "Refunds reach your account within five working days.",
    ...["Buy milk from the corner shop on the way home", "Call the dentist about the appointment"],
  ]);
  const sample = readFileSync(new URL("../../web/src/search/sample.txt", import.meta.url), "utf8");
  assert.deepEqual(cut(sample), sample.trim().split("\n"));
  assert.deepEqual(cut(" \n---\n"), []);
});

test("a text without full stops is cut between words, and none is lost", () => {
  const text = Array.from({ length: 1000 }, (_, i) => `word${i}`).join(" ");
  const passages = cut(text);
  assert.equal(passages.join(" "), text);
  assert.ok(passages.every(({ length }) => length <= 600));
});

test("batches hold every passage, and little padding", () => {
  const passages = Array.from({ length: 400 }, (_, i) => ({
    ids: Array(i % 10 ? 8 + (i % 7) : 90),
  }));
  const batches = batchesOf(passages);
  assert.deepEqual(new Set(batches.flat()), new Set(passages));
  assert.ok(batches.length < 25);
  const sum = (numbers) => numbers.reduce((a, b) => a + b);
  const lengths = batches.map((batch) => batch.map(({ ids }) => ids.length));
  assert.ok(
    sum(lengths.map((each) => each.length * Math.max(...each))) < 1.1 * sum(lengths.flat()),
  );
});
