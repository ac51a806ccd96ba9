// `heddle inspect`: what a model takes, gives and is made of.

import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { HeddleError } from "../base/error.js";
import { init } from "../engine/init.js";
import type { OutlineValue } from "../graph/outline.js";
import { outlineOnnx } from "../io/outline.js";
import { Session } from "../session/session.js";
import { foldCaches } from "./caches.js";
import { bytesText, type Command, columns, type Report, typeText } from "./command.js";
import { planOf } from "./plan.js";

/** The subcommand. */
export const inspect: Command = {
  summary: "Show a model's inputs, outputs, operators and size, and anything unsupported",
  usage: "MODEL [--plan]",
  help: [
    "--plan                   also show the compiled steps, and the fusions that were nearly made",
  ],
  options: { plan: { type: "boolean" } },
  async run(model, flags) {
    await init({ threads: 1 });
    const { opset, externalData, operators, ...declared } = await outlineOnnx(model);
    const unsupported = operators.filter(({ known }) => !known).map(({ op }) => op);
    let { inputs, outputs } = declared;
    let plan: Report | undefined;
    // An attribute or a dtype that Heddle lacks shows only when the model is compiled.
    try {
      if (unsupported.length === 0 && flags.plan) plan = await planOf(model);
      if (unsupported.length === 0) ({ inputs, outputs } = await Session.create(model));
    } catch (error) {
      if (!(error instanceof HeddleError) || error.code !== "unsupported") throw error;
      unsupported.push(error.message);
    }

    const files = [model, ...externalData.map((name) => join(dirname(model), name))];
    const bytes = files.reduce((sum, file) => sum + statSync(file).size, 0);
    const counts = operators
      .toSorted((a, b) => b.count - a.count)
      .map(({ op, count }) => [op, count] as const);
    const nodes = operators.reduce((sum, { count }) => sum + count, 0);
    const ports = (specs: readonly OutlineValue[]) =>
      columns(foldCaches(specs.map((spec) => [spec.name, typeText(spec)])));
    return {
      data: {
        ...{ bytes, opset, nodes, externalData, inputs, outputs, unsupported },
        operators: Object.fromEntries(counts),
        ...plan?.data,
      },
      lines: [
        `${files.join(" + ")}: ${bytesText(bytes)}, opset ${opset}, ${nodes} nodes`,
        ...["Inputs", ...ports(inputs), "Outputs", ...ports(outputs)],
        ...["Operators", ...columns(counts)],
        ...[
          "Unsupported",
          ...columns((unsupported.length ? unsupported : ["nothing"]).map((u) => [u])),
        ],
        ...(plan?.lines ?? []),
      ],
    };
  },
};
