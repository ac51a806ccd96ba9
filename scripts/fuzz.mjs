// `npm run fuzz -- [targets] [--minutes N] [--corpus folder]` runs each fuzzer for that long.
// docs/testing.md describes them.

import { parseArgs } from "node:util";
import { buildDist } from "./lib/dist.mjs";
import { fuzzAtLength, fuzzFolder, TARGETS } from "./lib/fuzzers.mjs";
import { choose, Failure, main, run, runAll } from "./lib/process.mjs";
import { setUp } from "./lib/toolchain.mjs";

/** @type {Record<string, string>} */
const NODE_TESTS = {
  wasm: "tests/node/io/malformed-models.test.mjs",
  files: "tests/node/io/malformed-files.test.mjs",
};

await main(async (args) => {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      minutes: { type: "string", default: "5" },
      corpus: { type: "string", multiple: true, default: [] },
    },
  });
  const targets = choose("fuzzer", positionals, [...TARGETS, ...Object.keys(NODE_TESTS)]);
  const minutes = Number(values.minutes);
  if (!(minutes > 0)) throw new Failure(`--minutes takes a number, not "${values.minutes}".`);

  const toolchain = setUp();
  buildDist(toolchain, "dev");
  const env = {
    HEDDLE_SEED: String(Date.now() % 2 ** 31),
    ...toolchain.env,
    HEDDLE_FUZZ_MINUTES: values.minutes,
    HEDDLE_FUZZ_CORPUS: fuzzFolder("corpus"),
  };
  const fuzz = (/** @type {string} */ target) => () => {
    const test = NODE_TESTS[target];
    if (test) run(toolchain.node, [test], { env });
    else fuzzAtLength(toolchain, target, minutes, values.corpus);
  };
  await runAll(Object.fromEntries(targets.map((target) => [`The fuzzer ${target}`, fuzz(target)])));
});
