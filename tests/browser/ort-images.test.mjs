// Images in `heddle/ort`. What is expected is what onnxruntime-common 1.31 computes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { site, withPage } from "./support.mjs";

/** Runs in the page: the tensor of a row of two pixels, which is given in each form. */
async function tensorsOf(options) {
  const { Tensor } = await import("/heddle/ort/index.js");
  const pixels = new ImageData(Uint8ClampedArray.of(10, 20, 30, 255, 40, 50, 60, 255), 2);
  const canvas = Object.assign(document.createElement("canvas"), { width: 2, height: 1 });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  const url = canvas.toDataURL();
  const element = Object.assign(new Image(), { src: url });
  await element.decode();

  const found = {};
  const bitmap = await createImageBitmap(pixels);
  for (const [form, image] of Object.entries({ pixels, element, bitmap, url })) {
    const { dims, data } = await Tensor.fromImage(image, options);
    found[form] = `${dims}: ${data}`;
  }
  return found;
}

/** Runs in the page: the bytes of the image of one pixel. */
async function bytesOf([channels, options]) {
  const { Tensor } = await import("/heddle/ort/index.js");
  return [...new Tensor("float32", channels, [1, channels.length, 1, 1]).toImageData(options).data];
}

test("fromImage gives an <img> four channels, and crops rather than scales", () =>
  withPage(site(), async (page) => {
    const norm = { mean: 1, bias: 0 };
    const whole = "1,3,1,2: 10,40,20,50,30,60";
    assert.deepEqual(await page.evaluate(tensorsOf, { norm, resizedWidth: 1 }), {
      pixels: whole,
      element: "1,4,1,2: 10,40,20,50,30,60,255,255",
      bitmap: whole,
      url: whole,
    });
    assert.deepEqual(await page.evaluate(tensorsOf, { norm, resizedWidth: 1, resizedHeight: 2 }), {
      pixels: "1,3,2,1: 10,0,20,0,30,0",
      element: "1,4,2,1: 10,0,20,0,30,0,255,0",
      bitmap: whole,
      url: whole,
    });
  }));

test("toImageData subtracts the bias first, and has alpha only if it is asked to", () =>
  withPage(site(), async (page) => {
    const convert = (channels, options) => page.evaluate(bytesOf, [channels, options]);
    const norm = { mean: 10, bias: [-1, 1, 2] };
    assert.deepEqual(await convert([1, 2, 5], { format: "RGB", norm }), [20, 10, 30, 255]);
    assert.deepEqual(await convert([1, 0, 1, 0.2]), [255, 0, 255, 255]);
    assert.deepEqual(await convert([1, 0, 1, 0.2], { format: "RGBA" }), [255, 0, 255, 51]);
    assert.deepEqual(await convert([0.2]), [51, 0, 0, 255]);
  }));
