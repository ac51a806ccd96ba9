// WebGPU gives the CPU's results on the random graphs of random-graphs.test.mjs. Compiling their
// shaders takes most of the time, so a tenth as many are tried.

import { after, test } from "node:test";
import { init, Session, shutdown } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { randomGraph } from "../random-graphs/generate.mjs";
import { gpu, plainDevice, skip } from "../support/gpu.mjs";

const count = Math.ceil(Number(process.env.HEDDLE_GRAPHS ?? 1000) / 10);
const firstSeed = Number(process.env.HEDDLE_SEED ?? 1);

test(`${count} random graphs give the same results on WebGPU`, { skip }, async () => {
  const device = gpu && (await plainDevice());
  await init({ gpu: device });
  after(() => shutdown().then(() => device.destroy()));
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const { graph, feeds, tolerance } = randomGraph(seed);
    const sessions = [];
    try {
      sessions.push(await Session.create(graph, { optimize: false }));
      sessions.push(await Session.create(graph, { device: "webgpu", optimize: seed % 4 !== 0 }));
      for (const feed of feeds) {
        assertSameResults(await sessions[1].run(feed), sessions[0].runSync(feed), tolerance);
      }
    } catch (cause) {
      throw new Error(`HEDDLE_SEED=${seed}: ${cause.message}\n${graph}`, { cause });
    } finally {
      for (const each of [graph, ...sessions]) each.dispose();
    }
  }
});
