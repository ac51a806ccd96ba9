// `heddle run`: one run, from files to files.

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Session } from "../session/session.js";
import { Tensor } from "../tensor/tensor.js";
import { type Command, previews, reject } from "./command.js";
import { INPUT_HELP, readFeeds } from "./feeds.js";
import { writeWhole } from "./files.js";
import { outputToJson } from "./json.js";
import { encodeNpy } from "./npy.js";
import { encodeZip } from "./zip.js";

type Outputs = [string, Tensor | Tensor[] | null][];

const jsonOf = (outputs: Outputs) =>
  Object.fromEntries(outputs.map(([name, value]) => [name, outputToJson(value)]));

function npyOf([name, value]: Outputs[number]): Uint8Array {
  if (value instanceof Tensor) return encodeNpy(value, name);
  return reject(`"${name}" is no tensor, so .npy cannot hold it: write to a .json file`);
}

/** The files that `--output` stands for, and their contents. */
async function filesOf(outputs: Outputs, path: string): Promise<[string, Uint8Array | string][]> {
  if (/\.json$/i.test(path)) return [[path, `${JSON.stringify(jsonOf(outputs))}\n`]];
  if (/\.npz$/i.test(path)) {
    return [[path, encodeZip(outputs.map((output) => [`${output[0]}.npy`, npyOf(output)]))]];
  }
  if (/\.npy$/i.test(path)) {
    if (outputs.length === 1) return [[path, npyOf(outputs[0]!)]];
    return reject(
      `a .npy file holds one of the ${outputs.length} outputs: use --fetch, a .npz file or a folder`,
    );
  }
  // A name comes from the model, and must not lead out of the folder.
  const files = outputs.map((output): [string, Uint8Array] => [
    join(path, `${encodeURIComponent(output[0])}.npy`),
    npyOf(output),
  ]);
  await mkdir(path, { recursive: true });
  return files;
}

/** The subcommand. */
export const run: Command = {
  summary: "Run a model once, on inputs from .npy, .npz or JSON files",
  usage: "MODEL -i [NAME=]FILE ... [-o PATH]",
  help: [
    ...INPUT_HELP,
    "-o, --output PATH        a .npz or .json file for all outputs, a .npy file for a lone one,",
    "                         or a folder for a .npy file each",
    "--fetch NAME             compute only this output; may be repeated",
  ],
  options: {
    input: { type: "string", short: "i", multiple: true },
    output: { type: "string", short: "o" },
    fetch: { type: "string", multiple: true },
  },
  async run(model, flags) {
    const session = await Session.create(model);
    const feeds = await readFeeds(session.inputs, (flags.input ?? []) as string[]);
    const outputs: Outputs = Object.entries(
      await session.run(Object.fromEntries(feeds), { outputs: flags.fetch as string[] }),
    );
    const lines = previews(outputs);
    if (flags.output === undefined) return { data: { toJSON: () => jsonOf(outputs) }, lines };

    const files = await filesOf(outputs, flags.output as string);
    await writeWhole(files);
    const paths = files.map(([path]) => path);
    return { data: { files: paths }, lines: [...lines, ...paths.map((path) => `Wrote ${path}`)] };
  },
};
