// A key/value cache that grows in place on the GPU.

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { init, Session, shutdown } from "heddle";
import { checkRulesOfState, decoder, LAYERS, Reference, STATE } from "../support/decoders.mjs";
import { gpu, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { onGpu } from "../support/gpu-sessions.mjs";

/** As exporters write it, the total length follows from shapes. One that is fed has no shader. */
function GroupQueryAttention(b, parts, inputs) {
  const total = b.cast(b.dim(inputs.mask, 0), "int32");
  return LAYERS.GroupQueryAttention(b, parts, { ...inputs, total });
}

describe("a cache on the GPU", { skip }, () => {
  before(() => init({ gpu }));
  after(shutdown);

  async function start(layer) {
    const graph = decoder(layer);
    const session = await Session.create(graph, { ...onGpu, state: STATE });
    return [session, new Reference(await Session.create(graph, { optimize: false }))];
  }

  for (const [name, layer] of Object.entries({ ...LAYERS, GroupQueryAttention })) {
    it(`of ${name} keeps the rules of state`, () => checkRulesOfState(layer, onGpu));

    it(`of ${name} is copied only when its buffer is full`, async () => {
      const [session, reference] = await start(layer);
      // From here on, attention takes the same dispatches for every token.
      await reference.check(session, 40);
      const counts = [];
      for (let token = 0; token < 30; token++) {
        counts.push(await countGpuCalls(() => reference.check(session, 1)));
      }
      assert.equal(new Set(counts.map(({ dispatches }) => dispatches)).size, 1);
      // Buffers have four sizes to an octave.
      const copies = counts.map((count) => count.copies);
      const copying = copies.filter((count) => count > Math.min(...copies));
      assert.ok(copying.length >= 1 && copying.length <= 8, `${copies}`);
    });
  }

  it("can be kept, and then fed, profiled and reset to", async () => {
    const [session, reference] = await start(LAYERS.Concat);
    const outputs = ["key", "value"];
    const feeds = reference.feeds(3);
    const keep = async () => {
      session.reset();
      const { key, value } = await session.run(feeds, { outputs, keepOnDevice: outputs });
      return { pastKey: key, pastValue: value };
    };
    const { pastKey, pastValue } = await keep();
    const cache = { pastKey: await pastKey.read(), pastValue: await pastValue.read() };
    const { key } = await reference.session.run({ ...feeds, ...reference.cache });
    assert.deepEqual(cache.pastKey, key);

    reference.cache = cache;
    await session.profile({ ...reference.feeds(1), ...(await keep()) });
    await reference.check(session, 1, { more: await keep() });
    reference.cache = cache;
    session.reset(await keep());
    await reference.check(session, 1);
    await reference.check(session, 2);
  });
});
