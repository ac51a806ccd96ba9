// Progress, aborting, bad input, and the command.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { freeze, loadOnnx, quantize } from "heddle";
import { fileOf } from "../generate/models.mjs";
import { failure, floats, graphOf, python, watchMemory } from "../support/helpers.mjs";
import { chain, normal, operatorsOf } from "./models.mjs";

const original = chain(normal([64, 64]), normal([64, 64]));
const feeds = { x: normal([5, 64]) };
const holding = (value) => (x, i) => (i === 70 ? value : x);

it("progress counts the feeds, and then the bytes up to their total", async () => {
  const reports = [];
  const onProgress = (progress) => reports.push(progress);
  await quantize(original, { to: "int4", calibration: [feeds, feeds], onProgress });
  assert.deepEqual(reports.at(-1), { feeds: 2, loaded: 2 * 64 * 64 * 4, total: 2 * 64 * 64 * 4 });
  assert.ok(reports.some(({ feeds, loaded }) => feeds === 1 && loaded === 0));
});

it("freezing leaves a quantised model as small as it is", async () => {
  // Freezing does fold what takes only a few kilobytes, as the scales of a smaller matrix would.
  const wide = chain(normal([512, 512]));
  for (const to of ["float16", "int8", "int4"]) {
    const { stats } = await freeze((await quantize(wide, { to })).graph);
    assert.ok(stats.bytesAfter <= stats.bytesBefore, to);
  }
});

it("an abort stops the work and frees it, also while a feed is awaited", async () => {
  const abortWhile = async (options) => {
    const controller = new AbortController();
    const { signal } = controller;
    const abort = () => controller.abort(new Error("enough"));
    await assert.rejects(quantize(original, { to: "int4", signal, ...options(abort) }), /enough/);
  };
  const abortBoth = async () => {
    await abortWhile((abort) => ({ onProgress: abort }));
    await abortWhile((abort) => ({
      calibration: (async function* () {
        yield feeds;
        await new Promise(() => setTimeout(abort));
      })(),
    }));
  };
  await abortBoth();
  const expectNoGrowth = watchMemory();
  await abortBoth();
  expectNoGrowth();
});

describe("bad input", () => {
  const refuses = (graph, options, ...expected) =>
    assert.rejects(quantize(graph, { to: "int8", ...options }), failure(...expected));

  it("options", async () => {
    await refuses("model.onnx", {}, "invalid-argument", /a Graph/);
    await refuses(original, { to: "int3" }, "invalid-argument", /to must be one of/);
    await refuses(original, { bits: 4 }, "invalid-argument", /no option "bits"/);
    await refuses(original, { blockSize: 48 }, "invalid-argument", /blockSize .* not 48/);
    await refuses(original, { skip: ["w0"] }, "invalid-argument", /skip must be a function/);
    await refuses(original, { skip: () => assert.fail("mine") }, "callback-failed", /skip.*mine/);
    await refuses(original, { calibration: feeds }, "invalid-argument", /an iterable of feeds/);
    await refuses(original, { calibration: [] }, "invalid-argument", /one feed or more/);
  });

  it("a model that is quantised already", async () => {
    const models = [fileOf("genai-int4"), fileOf("llama-int8")].map((file) => loadOnnx(file));
    const { graph } = await quantize(original, { to: "int8" });
    for (const model of [...(await Promise.all(models)), graph]) {
      await refuses(model, {}, "invalid-argument", /quantised already/);
    }
  });

  it("weights with NaN, unless they are skipped, and with an infinity", async () => {
    const broken = chain(normal([64, 64]), normal([64, 64], holding(NaN)));
    await refuses(broken, {}, "invalid-model", /"w1" holds NaN/);
    await quantize(broken, { to: "int4", skip: (name) => name === "w1" });
    const { stats } = await quantize(chain(normal([64, 64], holding(-Infinity))), { to: "int4" });
    assert.deepEqual(stats.skipped, [{ name: "w0", reason: "it holds an infinity" }]);
  });

  it("a feed that does not fit, by its position", async () => {
    const second = (feed) => ({ calibration: [feeds, feed] });
    const where = /^calibration\[1\]: /;
    await refuses(original, second({ x: normal([5, 63]) }), "shape-mismatch", where, /"x"/);
    await refuses(original, second({}), "missing-input", where, /"x"/);
    await refuses(original, second({ z: feeds.x }), "invalid-argument", where, /"z"/);
    await refuses(
      original,
      second({ x: normal([5, 64], holding(NaN)) }),
      "invalid-argument",
      where,
      /NaN/,
    );
  });

  it("a feed whose NaN or infinity spoils an output, for float16 too", async () => {
    const linear = chain(normal([64, 64]));
    for (const value of [NaN, Infinity, -Infinity]) {
      const calibration = [feeds, { x: normal([5, 64], holding(value)) }];
      const message = /^calibration\[1\]: the feed "x" holds NaN or an infinity/;
      await refuses(linear, { to: "float16", calibration }, "invalid-argument", message);
    }
  });

  it("but not a mask of minus infinity", async () => {
    const masked = graphOf({ x: floats(5, 64), mask: floats(64) }, (b, { x, mask }) => ({
      y: b.add(b.matmul(x, normal([64, 64])), mask),
    }));
    const calibration = [{ x: normal([5, 64]), mask: normal([64], holding(-Infinity)) }];
    for (const to of ["float16", "int8"]) {
      const { stats } = await quantize(masked, { to, calibration });
      assert.ok(stats.errors.y > 0 && stats.errors.y < 0.05, `${to}: ${stats.errors.y}`);
    }
  });
});

describe("heddle quantize", async () => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-quantize-"));
  after(() => rmSync(folder, { recursive: true }));
  const main = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));
  const heddle = (line) =>
    spawnSync(process.execPath, [main, "quantize", ...line.split(" ")], {
      cwd: folder,
      encoding: "utf8",
    });
  writeFileSync(join(folder, "model.onnx"), await original.toOnnx());
  for (const [name, width] of Object.entries({ good: 64, bad: 3 })) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, "a.json"), JSON.stringify(normal([4, width]).toArray()));
  }

  it("writes a valid model, and tells what was lost and left", async () => {
    const { stdout, stderr } = heddle(
      "model.onnx --to int4 -o small.onnx --calibration good --skip w1",
    );
    assert.match(
      stdout,
      /Weights +32\.8 KB -> 1\d\.\d KB\n +Error of y +\d\.\d\d%\n +Skipped w1/,
      stderr,
    );
    const file = join(folder, "small.onnx");
    python("-c", "import sys, onnx; onnx.checker.check_model(sys.argv[1], full_check=True)", file);
    assert.ok(operatorsOf(await loadOnnx(file)).includes("MatMulNBits"));
  });

  it("names the cause of a failure, and leaves no file", () => {
    const before = readdirSync(folder);
    for (const [flags, cause] of [
      ["", /needs a dtype/],
      [" --to int8 --calibration bad", /bad.a\.json: .*"x"/],
      [" --to int8 --calibration absent", /could not read the folder absent/],
      [" --to int8 --calibration .", /has no \.npy/],
    ]) {
      const { status, stderr } = heddle(`model.onnx -o never.onnx${flags}`);
      assert.equal(status, 1);
      assert.match(stderr, cause);
    }
    assert.deepEqual(readdirSync(folder), before);
  });
});
