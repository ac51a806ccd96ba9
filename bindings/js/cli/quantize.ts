// `heddle quantize`: from one ONNX file to a smaller one.

import { readdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf } from "../base/check.js";
import { type QuantizeOptions, quantize as quantizeGraph } from "../graph/quantize.js";
import { loadOnnx } from "../io/load.js";
import { bytesText, type Command, columns, dimensionsOf, reject, wholeNumber } from "./command.js";
import { readFeeds } from "./feeds.js";
import { writeWhole } from "./files.js";

/** A decoder has an output for each of its caches, so only the first errors are printed. */
const SHOWN_ERRORS = 4;

/** The files of feeds in a folder, in the order of their names. */
async function feedFilesIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((error) =>
    reject(`could not read the folder ${folder}: ${messageOf(error)}`),
  );
  const files = names.filter((name) => /\.(npy|npz|json)$/i.test(name)).sort();
  if (files.length === 0) reject(`${folder} has no .npy, .npz or .json file`);
  return files.map((name) => join(folder, name));
}

/** Replaces the terminal's last line. */
function showStatus(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r${text}\x1b[K`);
}

/** The subcommand. */
export const quantize: Command = {
  summary: "Store a model's weights in float16, int8 or int4, and save it as ONNX",
  usage: "MODEL --to float16|int8|int4 -o FILE",
  help: [
    "--to float16|int8|int4  what the weights become",
    "-o, --output FILE       where to write the result; it may be MODEL itself",
    "--calibration FOLDER    typical inputs: a .npy, .npz or .json file for each run",
    "--block-size N          how many weights share a scale (default: 32)",
    "--skip TEXT             leave alone the weights with TEXT in their name or in a reader's;",
    "                        may be repeated",
    "--dim NAME=SIZE         fix a named dimension",
  ],
  options: {
    to: { type: "string" },
    output: { type: "string", short: "o" },
    calibration: { type: "string" },
    "block-size": { type: "string" },
    skip: { type: "string", multiple: true },
    dim: { type: "string", multiple: true },
  },
  async run(model, flags) {
    const to = flags.to || reject("quantize needs a dtype: --to float16, int8 or int4");
    const output = (flags.output as string) || reject("quantize needs a file to write: -o FILE");
    const folder = flags.calibration as string | undefined;
    const files = folder === undefined ? undefined : await feedFilesIn(folder);
    const skipped = (flags.skip ?? []) as string[];
    const original = await loadOnnx(model, { dims: dimensionsOf(flags) });

    let current: string | undefined;
    async function* feedsIn(paths: string[]) {
      for (current of paths) {
        yield Object.fromEntries(await readFeeds(original.inputs, [resolve(current)]));
      }
    }
    const { graph, stats } = await quantizeGraph(original, {
      to: to as QuantizeOptions["to"],
      calibration: files && feedsIn(files),
      blockSize: wholeNumber("--block-size", (flags["block-size"] as string) ?? "32"),
      onProgress({ feeds, loaded, total }) {
        const isCalibrating = files && feeds < files.length;
        const percent = Math.floor((100 * loaded) / (total || 1));
        showStatus(
          isCalibrating ? `Calibrating: ${feeds} of ${files.length}` : `Converting: ${percent}%`,
        );
      },
      skip: (name, { consumers }) =>
        skipped.some((text) => [name, ...consumers].some((each) => each.includes(text))),
    })
      .finally(() => showStatus(""))
      .catch((error) => reject(messageOf(error).replace(/^calibration\[\d+]/, () => `${current}`)));
    original.dispose();
    await writeWhole([[output, await graph.toOnnx()]]);

    const errors = Object.entries(stats.errors ?? {}).slice(0, SHOWN_ERRORS);
    return {
      data: { output, ...stats },
      lines: [
        `Wrote ${output}`,
        ...columns([
          ["Weights", `${bytesText(stats.bytesBefore)} -> ${bytesText(stats.bytesAfter)}`],
          ...errors.map(([name, error]) => [`Error of ${name}`, `${(error * 100).toFixed(2)}%`]),
          ...stats.skipped.map(({ name, reason }) => [`Skipped ${name}`, reason]),
        ]),
      ],
    };
  },
};
