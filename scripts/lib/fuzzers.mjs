// Runs the libFuzzer targets of tests/fuzz. They need dist/, which writes their seeds.

import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "./cmake.mjs";
import { root } from "./paths.mjs";
import { Failure, run, step } from "./process.mjs";

/** @typedef {import("./toolchain.mjs").Toolchain} Toolchain */

export const TARGETS = ["load", "run", "gradient"];

const home = join(root, "build/fuzz");

/** A model this small has no need of more time, or of a larger block before it runs. */
const LIMITS = ["-max_len=16384", "-timeout=30", "-malloc_limit_mb=128"];

/**
 * A folder of build/fuzz, which is made if it is not there.
 * @param {string} name
 */
export function fuzzFolder(name) {
  mkdirSync(join(home, name), { recursive: true });
  return join(home, name);
}

/**
 * Builds the targets and writes the seeds.
 * @param {Toolchain} toolchain
 * @returns {(target: string, args: string[]) => void} runs a target on the seeds
 */
function prepare(toolchain) {
  const programs = TARGETS.map((target) => `heddle_fuzz_${target}`);
  const folder = join(build(toolchain, "native", programs), "tests/fuzz");
  const env = { UBSAN_OPTIONS: "print_stacktrace=1", ...toolchain.env };
  const seeds = fuzzFolder("seeds");
  run(toolchain.node, ["tests/fuzz/write-seeds.mjs", seeds], { env });
  return (target, args) => {
    step(`Fuzzing ${target}`);
    const findings = `-artifact_prefix=${fuzzFolder("findings")}/${target}-`;
    // Nearly every mutant runs some loop a new number of times, so only new edges count.
    const options = [...LIMITS, "-use_counters=0", "-print_funcs=0", findings, ...args];
    run(join(folder, `heddle_fuzz_${target}`), [...options, seeds], { env });
  };
}

/**
 * The seeds and a few mutants of them, which stops at the first finding.
 * @param {Toolchain} toolchain
 */
export function fuzzBriefly(toolchain) {
  const fuzz = prepare(toolchain);
  for (const target of TARGETS) {
    const corpus = mkdtempSync(join(home, "brief-"));
    try {
      // Longer seeds are cut short: a few large graphs would take all the time.
      fuzz(target, ["-max_len=600", "-seed=1", "-runs=1500", "-verbosity=0", corpus]);
    } finally {
      rmSync(corpus, { recursive: true });
    }
  }
}

/**
 * Goes on after a finding, and keeps the corpus for the next time.
 * @param {Toolchain} toolchain
 * @param {string} target
 * @param {number} minutes
 * @param {string[]} corpora further folders of models
 */
export function fuzzAtLength(toolchain, target, minutes, corpora) {
  const findings = () => readdirSync(fuzzFolder("findings")).filter((name) => !/slow/.test(name));
  const before = findings().length;
  const options = ["-fork=1", "-ignore_crashes=1", `-max_total_time=${Math.ceil(60 * minutes)}`];
  prepare(toolchain)(target, [...options, fuzzFolder("corpus"), ...corpora]);
  const count = findings().length - before;
  if (count > 0) throw new Failure(`${count} new findings are in ${fuzzFolder("findings")}.`);
}
