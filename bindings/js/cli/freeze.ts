// `heddle freeze`: from one ONNX file to a leaner one.

import { init } from "../engine/init.js";
import { type FreezeOptions, freeze as freezeGraph } from "../graph/freeze.js";
import { loadOnnx } from "../io/load.js";
import { bytesText, type Command, columns, dimensionsOf, reject } from "./command.js";
import { writeWhole } from "./files.js";

/** The subcommand. */
export const freeze: Command = {
  summary: "Fold, prune and fuse a model, and save it as ONNX",
  usage: "MODEL -o FILE",
  help: [
    "-o, --output FILE    where to write the result; it may be MODEL itself",
    "--dim NAME=SIZE      fix a named dimension",
    "--device cpu|webgpu  the target that fusions should suit (default: cpu)",
    "--standard           write only operators of ONNX's default domain",
    "--keep-training-ops, --no-fold, --keep-dead-code, --no-fuse",
    "                     leave out that part of freezing",
  ],
  options: {
    output: { type: "string", short: "o" },
    dim: { type: "string", multiple: true },
    device: { type: "string" },
    standard: { type: "boolean" },
    "keep-training-ops": { type: "boolean" },
    "no-fold": { type: "boolean" },
    "keep-dead-code": { type: "boolean" },
    "no-fuse": { type: "boolean" },
  },
  async run(model, flags) {
    const output = (flags.output as string) || reject("freeze needs a file to write: -o FILE");
    await init({ threads: 1 });
    const original = await loadOnnx(model, { dims: dimensionsOf(flags) });
    const frozen = await freezeGraph(original, {
      removeTrainingOps: !flags["keep-training-ops"],
      foldConstants: !flags["no-fold"],
      removeDeadCode: !flags["keep-dead-code"],
      fuse: !flags["no-fuse"],
      device: flags.device as FreezeOptions["device"],
    });
    original.dispose();
    const { file, nodes, weightBytes } = frozen.graph.write(flags.standard === true);
    await writeWhole([[output, file]]);
    const stats = { ...frozen.stats, nodesAfter: nodes, bytesAfter: weightBytes };
    return {
      data: { output, ...stats },
      lines: [
        `Wrote ${output}`,
        ...columns([
          ["Nodes", `${stats.nodesBefore} -> ${stats.nodesAfter}`],
          ["Weights", `${bytesText(stats.bytesBefore)} -> ${bytesText(stats.bytesAfter)}`],
          ["Training nodes removed", stats.trainingOpsRemoved],
          ["Constants folded", stats.constantsFolded],
          ["Dead nodes removed", stats.deadNodesRemoved],
          ["Nodes saved by fusing", stats.opsFused],
        ]),
      ],
    };
  },
};
