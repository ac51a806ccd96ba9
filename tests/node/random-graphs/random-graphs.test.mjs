// Optimising, freezing and exporting leave the results of random graphs as they are.
// HEDDLE_GRAPHS is how many are tried, and HEDDLE_SEED is the seed of the first.

import assert from "node:assert/strict";
import { test } from "node:test";
import { freeze, init, loadOnnx, Session } from "heddle";
import { initOptions } from "../support/helpers.mjs";
import { assertSameResults } from "./compare.mjs";
import { Random } from "./composer.mjs";
import { randomGraph } from "./generate.mjs";

const count = Number(process.env.HEDDLE_GRAPHS ?? 1000);
const firstSeed = Number(process.env.HEDDLE_SEED ?? 1);

const SWITCHES = ["removeTrainingOps", "foldConstants", "removeDeadCode", "fuse"];
const FUSED = [
  "LayerNormalization",
  "RMSNormalization",
  "Gelu",
  "RotaryEmbedding",
  "Attention",
  "Gemm",
];

async function runAll(graph, feeds, optimize) {
  const session = await Session.create(graph, { optimize });
  const results = feeds.map((feed) => session.runSync(feed));
  session.dispose();
  return results;
}

/** Checks one graph, and gives the fused operators that freezing added to it. */
async function check(seed) {
  const { graph, feeds, tolerance } = randomGraph(seed);
  const random = new Random(-seed);
  const made = [graph];
  let stage = "unoptimised";
  try {
    const expected = await runAll(graph, feeds, false);
    const compare = async (title, variant, optimize) => {
      stage = title;
      const results = await runAll(variant, feeds, optimize);
      for (const [i, result] of results.entries())
        assertSameResults(result, expected[i], tolerance);
    };
    const compareReloaded = async (title, original) => {
      stage = title;
      made.push(await loadOnnx(await original.toOnnx()));
      await compare(title, made.at(-1), random.chance());
    };
    const compareFrozen = async (options) => {
      const title = `frozen with ${JSON.stringify(options)}`;
      stage = title;
      const { graph: frozen } = await freeze(graph, options);
      made.push(frozen);
      await compare(title, frozen, random.chance());
      stage = `${title}, twice`;
      made.push((await freeze(frozen, options)).graph);
      assert.equal(made.at(-1).toString(), frozen.toString());
      await compareReloaded(`${title}, exported and reloaded`, frozen);
      return frozen;
    };

    await compare("optimised", graph, true);
    await compareReloaded("exported and reloaded", graph);
    const frozen = await compareFrozen({});
    const subset = Object.fromEntries(SWITCHES.map((name) => [name, random.chance()]));
    await compareFrozen({ ...subset, device: random.pick(["cpu", "webgpu"]) });

    const has = ({ nodes }, op) => nodes.some((node) => node.op === op);
    return FUSED.filter((op) => has(frozen, op) && !has(graph, op));
  } catch (cause) {
    throw new Error(`HEDDLE_SEED=${seed}, ${stage}: ${cause.message}\n${graph}`, { cause });
  } finally {
    for (const each of made) each.dispose();
  }
}

test(`${count} random graphs give the same results however they are transformed`, async (t) => {
  await init(initOptions);
  const fused = [];
  for (let seed = firstSeed; seed < firstSeed + count; seed++) fused.push(...(await check(seed)));

  for (const op of FUSED) {
    const graphs = fused.filter((name) => name === op).length;
    t.diagnostic(`${op} was fused in ${graphs} graphs`);
    assert.ok(
      graphs >= Math.floor(count / 200),
      `too few graphs put the fusion of ${op} to the test`,
    );
  }
});
