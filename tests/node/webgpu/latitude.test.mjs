// WGSL allows a GPU some things that SwiftShader never does. Here the shaders are rewritten so that it
// does them.

import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { init, randn, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { plainDevice, skip } from "../support/gpu.mjs";
import { floats, sessionOf } from "../support/helpers.mjs";
import { assertClose } from "../support/numbers.mjs";

/** Gives the results of a device whose shaders have a pattern replaced, and of the CPU. */
async function runRewritten(pattern, replacement, feeds, body) {
  const device = await plainDevice();
  const create = device.createShaderModule.bind(device);
  let isRewritten = false;
  device.createShaderModule = ({ code }) => {
    const rewritten = code.replace(pattern, replacement);
    isRewritten ||= rewritten !== code;
    return create({ code: rewritten });
  };
  try {
    await init({ gpu: device });
    const specs = Object.entries(feeds).map(([name, { shape }]) => [name, floats(...shape)]);
    const run = async (options) =>
      (await sessionOf(Object.fromEntries(specs), body, options)).run(feeds);
    const results = [await run({ device: "webgpu" }), await run({ optimize: false })];
    assert.ok(isRewritten, `no shader has ${pattern}`);
    return results;
  } finally {
    device.destroy();
  }
}

/** An expression that has to be rounded, since the compiler cannot know that this adds no bit. */
const opaque = (expression) => `bitcast<f32>(bitcast<u32>(${expression}) | (u.count >> 31))`;

/** Each element is right to a fraction of its own size. */
function assertProportionate(found, wanted, fraction, label) {
  const tolerances = wanted.map((y) => fraction * Math.abs(y));
  assertClose(found, wanted, tolerances, label);
}

describe("shaders, on a GPU that", { skip }, () => {
  after(shutdown);

  it("makes any number of an infinity, are right for finite values", async () => {
    const special = /fromBits\(0x[7f]f[8c]00000\)/g;
    const results = await runRewritten(
      special,
      "200.0",
      { x: randn([1, 2, 9, 8]) },
      (b, { x }) => ({
        softmax: b.softmax(x),
        max: b.reduceMax(x, { axes: [3] }),
        min: b.op("ReduceMin", [b.add(x, 300)])[0],
        place: b.op("ArgMax", [x], { axis: 2 })[0],
        pooled: b.op("MaxPool", [x], { kernel_shape: [2, 2], pads: [1, 1, 1, 1] })[0],
        attended: b.op("Attention", [x, x, x], { is_causal: 1 })[0],
      }),
    );
    assertSameResults(...results);
  });

  for (const [how, factor] of Object.entries({ short: 0.9999997, long: 1.0000003 })) {
    it(`divides a little ${how}, give the CPU's quotients and quantise as it does`, async () => {
      // Whole quotients, ties, the neighbours of ties, and the ends of float32.
      const scale = Math.fround(0.0123);
      const ties = Array.from({ length: 255 }, (_, i) => (i - 127.5) * scale);
      const x = tensor([6, 41, -21, 3e38, 3e38, 2e-38, ...ties, ...randn([2000]).data]);
      const y = tensor([3, 41, -7, 2e38, 0.5, 1.5, ...randn([2255]).data]);
      const divisions = /\b(a \/ b|1 \/ f32\(b\))/g;
      const results = await runRewritten(divisions, `$1 * ${factor}`, { x, y }, (b, { x, y }) => ({
        quotient: b.div(x, y),
        bytes: b.op("QuantizeLinear", [x, tensor(scale), tensor(Int8Array.of(0), [])])[0],
      }));
      assert.deepEqual(...results);
    });
  }

  it("rounds products before it adds them, reduce angles of any size", async () => {
    const nearRightAngles = [1, 2, 3, 100, 29_001, 1e6].map((n) => (n * Math.PI) / 2);
    const sizes = Array.from({ length: 130 }, (_, i) => 1.2345 * 2 ** (i - 3));
    const x = tensor([...nearRightAngles, ...sizes].flatMap((angle) => [angle, -angle]));
    const unfused = `$& fn fma(a: f32, b: f32, c: f32) -> f32 { return ${opaque("a * b")} + c; }`;
    const [found] = await runRewritten(/^alias float32 .*/m, unfused, { x }, (b, { x }) => ({
      sin: b.op("Sin", [x])[0],
      cos: b.op("Cos", [x])[0],
    }));
    for (const name of ["sin", "cos"]) {
      assertProportionate(found[name].data, Array.from(x.data, Math[name]), 4e-7, name);
    }
  });

  it("reassociates, neither overflow early nor lose a small difference", async () => {
    const product = /(?<p>[\w.]+) \* (?<q>\w+) \* (?<r>\w+)\b(?!\()/;
    const sum = /(?<x>\w+) - 1 \+ (?<call>\w+\(.*\))(?=\);)/;
    const regroup = (...match) => {
      const { p, q, r, x, call } = match.at(-1);
      return p ? `${p} * ${opaque(`${q} * ${r}`)}` : `${opaque(`${x} + ${call}`)} - 1`;
    };
    const x = tensor([89.3, 1 + 2 ** -23, 1 + 2 ** -20]);
    const chains = new RegExp(`${product.source}|${sum.source}`, "g");
    const [found, wanted] = await runRewritten(chains, regroup, { x }, (b, { x }) => ({
      cosh: b.op("Cosh", [x])[0],
      acosh: b.op("Acosh", [x])[0],
      gelu: b.op("Gelu", [x], { approximate: "tanh" })[0],
    }));
    for (const [name, { data }] of Object.entries(wanted)) {
      assertProportionate(found[name].data, data, 2e-5, name);
    }
  });
});
