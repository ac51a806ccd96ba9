// What remains of the engine after shutdown(), when the GPUDevice is the user's and lives on.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { init, shutdown, tensor } from "heddle";
import { plainDevice, skip } from "../support/gpu.mjs";
import { doubler } from "../support/gpu-sessions.mjs";

test("a device of the user's does not keep the heap alive", { skip }, async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const device = await plainDevice();
  let heap;
  const { prototype } = GPUQueue;
  const { writeBuffer } = prototype;
  prototype.writeBuffer = function (target, offset, data, ...range) {
    heap = new WeakRef(data.buffer);
    writeBuffer.call(this, target, offset, data, ...range);
  };

  await init({ gpu: device });
  await doubler().then((session) => session.run({ x: tensor([1]) }));
  await shutdown();
  for (let round = 0; round < 10; round++) {
    await setImmediate();
    collectGarbage();
  }
  assert.equal(heap.deref(), undefined);
  device.destroy();
});
