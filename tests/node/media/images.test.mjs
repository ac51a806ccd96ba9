// fromImage against Pillow and torchvision, and toImageData as its inverse.
// tests/package/browsers.test.mjs has the sources that need a browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { memory, shutdown, tensor, zeros } from "heddle";
import { fromImage, logMel, toImageData } from "heddle/media";
import { distance, EXPECTED } from "./expected.mjs";

const { images, cases } = EXPECTED;
const BYTES = { dtype: "uint8", layout: "nhwc" };
const IMAGENET = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };

for (const fit of ["stretch", "cover", "contain"]) {
  test(`"${fit}" is within one level of Python's result`, async () => {
    for (const { image, width, height, data } of cases.filter((each) => each.fit === fit)) {
      const result = await fromImage(images[image], { width, height, fit, ...BYTES });
      assert.deepEqual(result.shape, [1, height, width, 3]);
      assert.ok(distance(result.data, data) <= 1, `${image} to ${width} × ${height}`);
    }
  });
}

test("an oblong cover is the middle of the scaled image", async () => {
  const whole = await fromImage(images.RGB, { width: 40, height: 30, ...BYTES });
  const strip = await fromImage(images.RGB, { width: 40, height: 10, fit: "cover", ...BYTES });
  assert.deepEqual(strip.toArray()[0], whole.toArray()[0].slice(10, 20));
});

test("a side that is not given keeps the proportions", async () => {
  assert.deepEqual((await fromImage(images.RGB, BYTES)).data, images.RGB.data);
  assert.deepEqual((await fromImage(images.RGB, { width: 122 })).shape, [1, 3, 92, 122]);
  assert.deepEqual((await fromImage(images.L, { height: 10, fit: "cover" })).shape, [1, 3, 10, 22]);
});

test("the pixels are copied at the call, so their buffer can take the next frame", async () => {
  const frame = { data: Buffer.of(1, 2, 3), width: 1, height: 1 };
  const converting = fromImage(frame, BYTES);
  frame.data.fill(0);
  assert.deepEqual((await converting).data, Uint8Array.of(1, 2, 3));
});

test("values are normalised by channel, in either layout", async () => {
  const image = {
    data: Uint8ClampedArray.of(0, 51, 102, 9, 153, 204, 255, 9),
    width: 2,
    height: 1,
  };
  const options = { mean: [0, 0.2, 1], std: [1, 0.5, 0.25] };
  for (const [layout, shape, values] of [
    ["nchw", [1, 3, 1, 2], [0, 0.6, 0, 1.2, -2.4, 0]],
    ["nhwc", [1, 1, 2, 3], [0, 0, -2.4, 0.6, 1.2, 0]],
  ]) {
    const result = await fromImage(image, { layout, ...options });
    assert.deepEqual([result.dtype, result.shape], ["float32", shape]);
    assert.ok(distance(result.data, values) < 1e-6);
  }
});

test("toImageData undoes fromImage, in each dtype and layout", async () => {
  const { width, height, data } = images.RGBA;
  const opaque = Uint8ClampedArray.from(data, (byte, i) => (i % 4 === 3 ? 255 : byte));
  for (const dtype of ["float32", "float16", "float64", "uint8", "int32"]) {
    for (const layout of ["nchw", "nhwc"]) {
      const format = { layout, ...(dtype.startsWith("float") && IMAGENET) };
      const result = await fromImage(images.RGBA, { dtype, ...format });
      assert.equal(result.dtype, dtype);
      assert.deepEqual(toImageData(result, format), { data: opaque, width, height });
    }
  }
});

test("toImageData shows one channel as grey and a fourth as alpha, and clamps", () => {
  const grey = toImageData(tensor([[[-1, 0.2, 2]]]));
  assert.deepEqual([...grey.data], [0, 0, 0, 255, 51, 51, 51, 255, 255, 255, 255, 255]);
  const rgba = toImageData(tensor([-1, -0.6, 0.2, 0.6], [1, 4, 1, 1]), { mean: 0.5, std: 0.5 });
  assert.deepEqual([...rgba.data], [0, 51, 153, 204]);
});

test("calls may overlap, hold a bounded amount of memory, and outlive shutdown()", async () => {
  const widths = Array.from({ length: 30 }, (_, i) => i + 1);
  const round = async () => {
    const results = await Promise.all(widths.map((width) => fromImage(images.RGB, { width })));
    assert.deepEqual(
      results.map(({ shape }) => shape[3]),
      widths,
    );
    await logMel(new Float32Array(4800), { sampleRate: 48000, seconds: 1 });
    return memory().usedBytes;
  };
  await round();
  const used = await round();
  for (let i = 0; i < 3; i++) await round();
  assert.ok((await round()) < used + 4096);
  await shutdown();
  await round();
});

test("bad input is refused", async () => {
  const { RGB } = images;
  for (const [source, options, code, message] of [
    ["cat.jpg", {}, "invalid-argument", /an image, such as a Blob, .* not "cat.jpg"/],
    [new Blob([]), {}, "unsupported", /cannot decode an instance of Blob: pass \{ data/],
    [{ ...RGB, width: 60 }, {}, "shape-mismatch", /8418 bytes are not 60 × 46 pixels/],
    [{ ...RGB, height: 0 }, {}, "invalid-argument", /height must be an integer of 1 or more/],
    [{ ...RGB, data: new Float32Array(3) }, {}, "invalid-argument", /data must be a Uint8Array/],
    [RGB, { width: 1.5 }, "invalid-argument", /width must be an integer/],
    [RGB, { fit: "fill" }, "invalid-argument", /fit must be one of/],
    [RGB, { layout: "chw" }, "invalid-argument", /layout must be one of/],
    [RGB, { dtype: "bool" }, "invalid-argument", /dtype must be one of/],
    [RGB, { mean: [0, 0] }, "invalid-argument", /mean must be a number, or an array of 3/],
    [RGB, { std: 0 }, "invalid-argument", /std must be above 0/],
    [RGB, { dtype: "uint8", mean: 0.5 }, "invalid-argument", /takes no mean or std/],
    [RGB, { size: 224 }, "invalid-argument", /no option "size"/],
  ]) {
    await assert.rejects(fromImage(source, options), { code, message });
  }
  for (const shape of [
    [2, 3, 4, 4],
    [1, 2, 4, 4],
    [1, 8, 8, 3],
    [4, 4],
    [3, 0, 4],
  ]) {
    assert.throws(() => toImageData(zeros(shape)), { code: "shape-mismatch" });
  }
  assert.throws(() => toImageData(zeros([3, 1, 1], "int64")), /dtype must be one of/);
  assert.throws(() => toImageData(null), /must be a Tensor/);
});
