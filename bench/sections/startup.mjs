// The section on fixed costs: from import to a first result, the heap then, and an empty run.

import { statSync } from "node:fs";
import { join } from "node:path";
import { modelsFolder } from "../../scripts/lib/models.mjs";
import { step } from "../../scripts/lib/process.mjs";
import { checkThreads, countThreads, listContenders, onBehalfOf, titleOf } from "../contenders.mjs";
import { inFreshSandbox } from "../hosts/host.mjs";
import { median, medianRatio } from "../statistics.mjs";
import { formatNumber, formatTable } from "../table.mjs";

/** The model that is started. */
export const STARTUP_MODEL = "minilm";

const ROUNDS = 5;
const AIMS = { time: 0.5, heap: 1.3, oneNodeMicroseconds: 5 };

/** @type {import("../run.mjs").Section} */
export async function measureStartup({ host, options }) {
  step(`${host.title}: start-up`);
  const builds = options.builds.includes("relaxed") ? ["relaxed"] : options.builds;
  const starts = listContenders(host, { ...options, builds }, ["onnxruntime-web"]).map(
    (contender) => ({ ...contender, ms: /** @type {number[]} */ ([]), heapBytes: Number.NaN }),
  );
  for (let round = 0; round < ROUNDS; round++) {
    for (const start of starts) {
      const settings = { ...start, entry: host.entry };
      await onBehalfOf(start, "start-up", async () => {
        const { threads, ms, heapBytes } = await inFreshSandbox(host, (sandbox) =>
          sandbox.call("timeFirstResult", settings, host.modelsFolder, STARTUP_MODEL),
        );
        checkThreads(start, threads);
        start.ms.push(ms);
        start.heapBytes = heapBytes ?? Number.NaN;
      });
    }
  }
  const oneNodeMicroseconds = await inFreshSandbox(host, (sandbox) =>
    sandbox.call("timeOneNode", host.entry, Math.max(...options.threads)),
  );

  const fileBytes = statSync(join(modelsFolder, STARTUP_MODEL, "model.onnx")).size;
  const goals = starts.flatMap(({ engine, threads, ms, heapBytes }) => {
    if (engine !== "heddle") return [];
    const peer = starts.find((other) => other.engine !== engine && other.threads === threads);
    const on = countThreads(threads);
    return [
      {
        title: `Import to first result over onnxruntime-web's, ${on}`,
        value: medianRatio(ms, peer?.ms ?? []),
        most: AIMS.time,
      },
      { title: `Heap over the model's file, ${on}`, value: heapBytes / fileBytes, most: AIMS.heap },
    ];
  });
  const oneNode = {
    title: "runSync of one node, µs",
    value: oneNodeMicroseconds,
    most: AIMS.oneNodeMicroseconds,
  };

  const rows = starts.map((start) => [
    `${titleOf(start)}, ${countThreads(start.threads)}`,
    formatNumber(median(start.ms)),
    formatNumber(start.heapBytes / 1e6),
  ]);
  const table = formatTable(["Engine", "ms", "Heap, MB"], rows);
  return {
    data: { starts, fileBytes, oneNodeMicroseconds },
    text: `From import to MiniLM's first result (a file of ${formatNumber(fileBytes / 1e6)} MB):\n\n${table}`,
    goals: [...goals, oneNode],
  };
}
