// `heddle bench`: a model's latency, and where the time goes.

import { messageOf } from "../base/check.js";
import { init, memory } from "../engine/init.js";
import { withModel } from "../io/load.js";
import type { ProfileStep } from "../session/profile.js";
import { Session } from "../session/session.js";
import { holdsMaps } from "../tensor/maps.js";
import type { Tensor } from "../tensor/tensor.js";
import {
  bytesText,
  type Command,
  columns,
  dimensionsOf,
  type Flags,
  previews,
  reject,
  wholeNumber,
} from "./command.js";
import { completeFeeds, INPUT_HELP, readFeeds } from "./feeds.js";
import { writeWhole } from "./files.js";
import { SizeChoice } from "./sizes.js";

/** The compiler needs a moment to optimise the hot code, and the workers to start. */
const WARM_UP_MS = 300;
const DEFAULT_MS = 2000;
const SHOWN_OPERATORS = 10;
const DEFAULTS = { device: "cpu", optimize: true, precision: "exact", state: {} } as const;

async function timed(task: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

/** The times of `count` runs, or else of those that fit in `milliseconds`, in ascending order. */
async function repeat(task: () => Promise<unknown>, milliseconds: number, count?: number) {
  const times: number[] = [];
  const end = performance.now() + milliseconds;
  do times.push(await timed(task));
  while (count === undefined ? performance.now() < end : times.length < count);
  return times.sort((a, b) => a - b);
}

function byOperator(steps: readonly ProfileStep[]) {
  const totals = new Map<string, { op: string; steps: number; ms: number }>();
  for (const { op, ms } of steps) {
    const total = totals.get(op) ?? { op, steps: 0, ms: 0 };
    totals.set(op, { op, steps: total.steps + 1, ms: total.ms + ms });
  }
  return [...totals.values()].sort((a, b) => b.ms - a.ms);
}

/** Loads a model, and makes its inputs while the graph can still tell what sizes it needs. */
function prepare(model: string, flags: Flags) {
  const start = performance.now();
  return withModel(model, {}, false, async (graph) => {
    const readMs = performance.now() - start;
    const given = await readFeeds(graph.inputs, (flags.input ?? []) as string[]);
    const tensors = [...given].filter((feed): feed is [string, Tensor] => !holdsMaps(feed[1]));
    const choice = new SizeChoice(graph, new Map(tensors), dimensionsOf(flags));
    const inputs = completeFeeds(graph.inputs, given, choice.sizes);
    const compileStart = performance.now();
    const session = await Session.compile(graph, true, DEFAULTS);
    return { session, loadMs: readMs + performance.now() - compileStart, inputs, choice };
  });
}

const msText = (ms: number) => `${ms.toFixed(ms < 1 ? 3 : 1)} ms`;

/** The subcommand. */
export const bench: Command = {
  summary: "Time a model, and profile its steps. Inputs that are not given are made up",
  usage: "MODEL [--dim NAME=SIZE ...]",
  help: [
    ...INPUT_HELP,
    "--dim NAME=SIZE          the size of a free dimension; others follow from the model, or are guessed",
    "--runs COUNT             how many runs to time (default: two seconds' worth)",
    "--threads COUNT          the most threads to use",
    "--trace FILE             write the profile as a trace that Perfetto opens",
  ],
  options: {
    input: { type: "string", short: "i", multiple: true },
    dim: { type: "string", multiple: true },
    runs: { type: "string" },
    threads: { type: "string" },
    trace: { type: "string" },
  },
  async run(model, flags) {
    const count = (name: string) =>
      flags[name] === undefined ? undefined : wholeNumber(`--${name}`, flags[name] as string, 1);
    const runs = count("runs");
    const build = await init({ threads: count("threads") });
    const { session, loadMs, inputs, choice } = await prepare(model, flags);
    const [feeds, dims] = [Object.fromEntries(inputs), Object.fromEntries(choice.sizes)];

    const once = () => session.run(feeds);
    const firstStart = performance.now();
    const outputs = Object.entries(
      await once().catch((error) => reject(messageOf(error) + choice.advice)),
    );
    const firstMs = performance.now() - firstStart;
    await repeat(once, WARM_UP_MS);
    const times = await repeat(once, DEFAULT_MS, runs);
    const [minMs = 0, medianMs = 0, p90Ms = 0] = [0, 0.5, 0.9].map(
      (share) => times[Math.floor(share * times.length)],
    );
    const profile = await session.profile(feeds);
    if (flags.trace !== undefined) await writeWhole([[flags.trace as string, profile.toTrace()]]);

    const operators = byOperator(profile.steps);
    const { heapBytes } = memory();
    const sizes = Object.entries(dims).map(([name, size]) => `${name}=${size}`);
    return {
      data: {
        ...{ ...build, dims, loadMs, firstMs, runs: times.length, minMs, medianMs, p90Ms },
        ...{ heapBytes, operators },
      },
      lines: [
        model,
        ...columns([
          [
            "Build",
            [`${build.simd} SIMD`, `${build.threads} thread(s)`, ...build.notes].join(", "),
          ],
          ["Sizes", sizes.join(" ") || "all fixed"],
          ["Load", `${msText(loadMs)}, and ${msText(firstMs)} for the first run`],
          ["Median", `${msText(medianMs)} of ${times.length} runs`],
          ["Range", `${msText(minMs)} at best, 90% within ${msText(p90Ms)}`],
          ["Heap", bytesText(heapBytes)],
        ]),
        ...["Inputs", ...previews(inputs), "Outputs", ...previews(outputs)],
        "Profile",
        ...columns(
          operators
            .slice(0, SHOWN_OPERATORS)
            .map(({ op, steps, ms }) => [op, msText(ms), `${steps} step(s)`]),
        ),
      ],
    };
  },
};
