// The section on training: a step on one thread against the peers that train, Heddle's memory over
// many steps, and fine-tuning. Every engine starts from the same weights, and must reach the same loss.

import { Failure, step } from "../../scripts/lib/process.mjs";
import { inFreshSandbox, untilIdle } from "../hosts/host.mjs";
import { median, medianRatio } from "../statistics.mjs";
import { formatNumber, formatRatio, formatTable } from "../table.mjs";
import { NETWORKS } from "../training/networks.mjs";

/** TensorFlow.js's WebAssembly backend has no kernel for a filter's gradient. */
const TRAINEES = [
  { title: "Heddle", engine: "heddle", networks: ["mlp", "cnn"] },
  { title: "jax-js", engine: "jax-js", networks: ["mlp", "cnn"] },
  { title: "TensorFlow.js wasm", engine: "tfjs", backend: "wasm", networks: ["mlp"] },
  { title: "TensorFlow.js cpu", engine: "tfjs", backend: "cpu", networks: ["mlp", "cnn"] },
];

/** The model whose fine-tuning is timed against its own inference. */
export const TUNED_MODEL = "minilm";
const MOST_STEP_OVER_INFERENCE = 3.3;

const WARM_UP_MS = 400;
const TURN_MS = 60;
/** An engine whose second step takes longer than this is timed by that step alone. */
const SLOW_MS = 3000;
const FEWEST_ROUNDS = 3;
const LOSS_TOLERANCE = 1e-3;
const SETTLING_STEPS = 100;
const MEMORY_STEPS = 10_000;

/**
 * @param {import("../run.mjs").Context} context
 * @param {keyof typeof NETWORKS} network
 * @returns {Promise<{ title: string, ms: number[] }[]>} each round's time, Heddle's first
 */
async function race({ host, options }, network) {
  const lanes = [];
  try {
    let expected;
    for (const { title, networks, ...settings } of TRAINEES) {
      if (!networks.includes(network)) continue;
      if (!["heddle", ...options.peers].includes(settings.engine)) continue;
      const sandbox = await host.open();
      const lane = { title, sandbox, slowMs: 0, ms: /** @type {number[]} */ ([]) };
      lanes.push(lane);
      const trainee = { ...settings, entry: host.entry };
      const { loss, ms } = await sandbox.call("startTraining", trainee, network);
      expected ??= loss;
      if (!(Math.abs(loss - expected) < LOSS_TOLERANCE)) {
        throw new Failure(
          `${title} has a loss of ${loss} on the ${network}, and Heddle ${expected}.`,
        );
      }
      if (ms > SLOW_MS) lane.slowMs = ms;
      else await sandbox.call("timeTraining", WARM_UP_MS);
      await untilIdle(sandbox);
    }
    const end = performance.now() + 1000 * options.seconds;
    for (let round = 0; round < FEWEST_ROUNDS || performance.now() < end; round++) {
      for (const { sandbox, slowMs, ms } of round % 2 === 0 ? lanes : lanes.toReversed()) {
        ms.push(slowMs || (await sandbox.call("timeTraining", TURN_MS)));
        await untilIdle(sandbox);
      }
    }
    return lanes.map(({ title, ms }) => ({ title, ms }));
  } finally {
    for (const { sandbox } of lanes) await sandbox.close();
  }
}

/** @type {import("../run.mjs").Section} */
export async function measureTraining(context) {
  const { host } = context;
  const races = [];
  const rows = [];
  const goals = [];
  for (const network of /** @type {(keyof typeof NETWORKS)[]} */ (Object.keys(NETWORKS))) {
    step(`${host.title}: training the ${network}`);
    const { title, aim } = NETWORKS[network];
    const entries = await race(context, network);
    const ratios = entries.slice(1).map(({ ms }) => medianRatio(ms, entries[0]?.ms ?? []));
    const lead = Math.min(...ratios);
    const times = TRAINEES.map((trainee) => entries.find((it) => it.title === trainee.title)?.ms);
    races.push({ network, entries });
    rows.push([
      title,
      ...times.map((ms) => formatNumber(median(ms ?? []))),
      formatRatio(ratios.length > 0 ? lead : Number.NaN),
    ]);
    goals.push({ title: `Lead over the best peer in training: ${title}`, value: lead, least: aim });
  }

  step(`${host.title}: ${MEMORY_STEPS} steps`);
  const memory = await inFreshSandbox(host, async ({ call }) => {
    await call("startTraining", { engine: "heddle", entry: host.entry }, "mlp");
    const before = await call("memoryAfterTraining", host.entry, SETTLING_STEPS);
    return { before, after: await call("memoryAfterTraining", host.entry, MEMORY_STEPS) };
  });
  const { before, after } = memory;
  goals.push({
    title: `Heap after ${MEMORY_STEPS} steps of the MLP over that before`,
    value: after.heapBytes / before.heapBytes,
    most: 1,
  });

  step(`${host.title}: fine-tuning ${TUNED_MODEL}`);
  const tuning = await inFreshSandbox(host, ({ call }) =>
    call("timeFineTuning", host.entry, `${host.modelsFolder}/${TUNED_MODEL}/model.onnx`),
  );
  goals.push({
    title: "A training step of MiniLM over inference on its batch",
    value: medianRatio(tuning.steps, tuning.runs),
    most: MOST_STEP_OVER_INFERENCE,
  });
  const [stepMs, runMs] = [tuning.steps, tuning.runs].map((ms) => formatNumber(median(ms)));
  const tuned = `On 16 texts of 128 tokens, a step of MiniLM takes ${stepMs} ms, and inference ${runMs} ms.`;

  const table = formatTable(["Network", ...TRAINEES.map(({ title }) => title), "Lead"], rows);
  const used = `The engine uses ${before.usedBytes} bytes before ${MEMORY_STEPS} steps, and ${after.usedBytes} after.`;
  return {
    data: { races, memory, tuning },
    text: `A step of Adam on one thread, in ms:\n\n${table}\n${used}\n${tuned}\n`,
    goals,
  };
}
