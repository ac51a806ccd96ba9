// `heddle/ort` on a GPU. What is expected is what onnxruntime-web documents.

import assert from "node:assert/strict";
import { before, describe, it } from "node:test";
import { Session } from "heddle";
import { env, InferenceSession, Tensor } from "heddle/ort";
import { plainDevice, skip } from "../support/gpu.mjs";
import { failure, floats, graphOf } from "../support/helpers.mjs";

describe("InferenceSession on a GPU", { skip }, () => {
  const x = new Tensor("float32", [1, 2]);
  let device;
  let session;

  before(async () => {
    device = await plainDevice();
    const graph = graphOf({ x: floats(2) }, (b, { x }) => ({ y: b.neg(x), z: b.add(x, x) }));
    session = await InferenceSession.create(await graph.toOnnx(), {
      executionProviders: [{ name: "webgpu", device }],
      preferredOutputLocation: { y: "gpu-buffer" },
    });
  });

  function upload(...values) {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
    const buffer = device.createBuffer({ size: 16, usage });
    device.queue.writeBuffer(buffer, 0, Float32Array.from(values));
    return Tensor.fromGpuBuffer(buffer, { dims: [values.length] });
  }

  it("uses the provider's device, and shows it", () => {
    assert.equal(env.webgpu.device, device);
  });

  it("keeps the outputs that it is asked to, and takes them as feeds", async () => {
    const { y, z } = await session.run({ x });
    assert.deepEqual([y.location, z.location], ["gpu-buffer", "cpu"]);
    assert.throws(() => y.data, failure("invalid-argument", /getData/));
    assert.deepEqual([...(await session.run({ x: y })).z.data], [-2, -4]);
    assert.deepEqual([...(await y.getData(true))], [-1, -2]);
    assert.equal(y.location, "cpu");
  });

  it("gives outputs on the GPU that a Session of heddle takes", async () => {
    const { y } = await session.run({ x });
    const doubling = graphOf({ x: floats(2) }, (b, { x }) => ({ z: b.add(x, x) }));
    for (const options of [{ device: "webgpu" }, { device: "cpu" }, { worker: true }]) {
      const plain = await Session.create(doubling, options);
      assert.deepEqual((await plain.run({ x: y })).z.toArray(), [-2, -4]);
    }
    assert.equal(y.location, "gpu-buffer");
  });

  it("takes a buffer, of float32 unless it is told otherwise", async () => {
    assert.deepEqual([...(await session.run({ x: upload(5, 6) })).z.data], [10, 12]);
  });

  it("reshapes a buffer without reading it", async () => {
    const column = upload(5, 6).reshape([2, 1]);
    assert.deepEqual([column.location, column.dims], ["gpu-buffer", [2, 1]]);
    assert.deepEqual([...(await session.run({ x: column.reshape([2]) })).z.data], [10, 12]);
    assert.throws(() => column.reshape([3]), failure("invalid-argument", /2 elements/));
  });

  it("refuses to fill a buffer", async () => {
    await assert.rejects(session.run({ x }, { y: upload(0, 0) }), failure("unsupported", /"y"/));
  });

  it("leaves a tensor disposed that was being read", async () => {
    const { y } = await session.run({ x });
    const reading = y.getData();
    y.dispose();
    assert.deepEqual([[...(await reading)], y.location], [[-1, -2], "none"]);
  });
});
