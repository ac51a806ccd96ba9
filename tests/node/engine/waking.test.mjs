// A file of its own: in a fresh process, the pool's code is still that of the first-tier compiler.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { init, ones } from "heddle";
// This comes before helpers.mjs, which starts the workers.
import "../support/worker-tiles.mjs";
import { floats, sessionOf } from "../support/helpers.mjs";
import { runShared } from "../support/threads.mjs";

const skip = (await init()).threads === 1 && "there is one core";

test("workers that fell asleep before their first job take part in it", { skip }, async () => {
  await setTimeout(1000);
  const session = await sessionOf({ x: floats(256, 256) }, (b, { x }) => ({ y: b.matmul(x, x) }));
  const { y } = await runShared(() => session.run({ x: ones([256, 256]) }));
  assert.ok(y.data.every((sum) => sum === 256));
});
