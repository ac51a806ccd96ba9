// The general kernels choose among loops by dtype, layout and size. kernel_paths.py has a case for
// each choice, with NumPy's result.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Session, tensor, zeros } from "heddle";
import { failure, floats, python, sessionOf } from "../support/helpers.mjs";
import { restartOn, runShared } from "../support/threads.mjs";

const folder = mkdtempSync(join(tmpdir(), "heddle-"));
python(fileURLToPath(new URL("kernel_paths.py", import.meta.url)), folder);
const groups = JSON.parse(readFileSync(join(folder, "cases.json"), "utf8"));
const bytes = readFileSync(join(folder, "bytes"));
rmSync(folder, { recursive: true });

const bytesOf = ({ data }) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

function tensorOf(stored) {
  const result = zeros(stored.shape, stored.dtype);
  bytesOf(result).set(bytes.subarray(...stored.bytes));
  return result;
}

async function run({ model, feeds }) {
  const session = await Session.create(bytes.subarray(...model));
  const tensors = Object.entries(feeds).map(([name, stored]) => [name, tensorOf(stored)]);
  return session.run(Object.fromEntries(tensors)).finally(() => session.dispose());
}

function check(op, results, { title, expected, rtol, atol }) {
  for (const [name, stored] of Object.entries(expected)) {
    const [found, wanted] = [results[name], tensorOf(stored)];
    // Where an integer result has a tolerance, the expected values are those before rounding.
    const dtype = atol > 0.5 ? found.dtype : wanted.dtype;
    assert.deepEqual([found.dtype, found.shape], [dtype, wanted.shape], `${op} ${title}`);
    if (bytesOf(found).equals(bytesOf(wanted))) continue;
    const isClose = (a, b) => Number.isFinite(b) && Math.abs(a - b) < atol + rtol * Math.abs(b);
    const at = wanted.data.findIndex(
      (b, i) => !Object.is(found.data[i], b) && !isClose(found.data[i], b),
    );
    assert.ok(
      at < 0,
      `${op} ${title}: ${name}[${at}] is ${found.data[at]}, not ${wanted.data[at]}`,
    );
  }
}

const alone = new Map();

for (const [op, cases] of Object.entries(groups)) {
  test(`${op} gives NumPy's results`, async () => {
    for (const item of cases) {
      alone.set(item, await run(item));
      check(op, alone.get(item), item);
    }
  });
}

test("an index out of range is found anywhere among many", async () => {
  const specs = { x: floats(5), at: { dtype: "int64", shape: [35] } };
  const session = await sessionOf(specs, (b, { x, at }) => ({ y: b.op("Gather", [x, at])[0] }));
  for (const wrong of [5n, -6n, 2n ** 31n, 2n ** 32n + 1n]) {
    for (const place of [0, 18, 34]) {
      const at = tensor(new BigInt64Array(35).with(place, wrong));
      const refusal = failure("invalid-argument", new RegExp(`index ${wrong} `));
      await assert.rejects(session.run({ x: zeros([5]), at }), refusal);
    }
  }
  session.dispose();
});

test("three threads give the same bits", async () => {
  await restartOn(3);
  await runShared(async () => {
    for (const [item, results] of alone) {
      for (const [name, found] of Object.entries(await run(item))) {
        assert.ok(bytesOf(found).equals(bytesOf(results[name])), item.title);
      }
    }
  });
});
