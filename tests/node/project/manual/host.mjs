// What a page's program finds when it starts: `expectPrinted`, and if it asks for one, a GPU.

import assert from "node:assert/strict";
import { format } from "node:util";

/** Node prints with single quotes, and chooses its own spaces. */
const normalized = (text) => text.replaceAll("'", '"').replace(/\s/g, "");

globalThis.expectPrinted = (expected, ...values) =>
  assert.equal(normalized(format(...values)), normalized(expected));

if (process.argv.includes("gpu")) navigator.gpu = (await import("../../support/gpu.mjs")).gpu;
