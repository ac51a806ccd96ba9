// Describes the public API of dist/: what each entry point exports, the declarations of all that
// those names reach, and the command's help. Neither comments nor the files that declarations stand
// in make a difference to it.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "rolldown";
import { parseAst } from "rolldown/parseAst";
import { dts } from "rolldown-plugin-dts";
import { root } from "./paths.mjs";
import { capture } from "./process.mjs";

/** The report that is checked in. */
export const reportFile = join(root, "docs/api-report.txt");

/** @type {{ exports: Record<string, Record<string, string>>, bin: { heddle: string } }} */
const { exports, bin } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

/**
 * The declarations of a file, without comments and private members, in the order of their names.
 * @param {string} code
 */
function declarationsIn(code) {
  const bare = code.replace(/^ *(\/\*\*[\s\S]*?\*\/|#private;)\n/gm, "");
  const nameOf = (/** @type {string} */ text) => text.replace(/^(abstract )?\w+ /, "");
  return parseAst(bare, { lang: "dts" })
    .body.map(({ start, end }) => bare.slice(start, end).replace(/^(export )?(declare )?/, ""))
    .filter((text) => !/^(import|(type )?\{)/.test(text))
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b), "en"));
}

/**
 * A chunk for each of these declaration files, and others for what several of them reach.
 * @param {string[]} files
 */
export async function bundleDeclarations(files) {
  const { output } = await build({
    cwd: root,
    input: Object.fromEntries(files.map((file, i) => [`entry${i}`, file])),
    plugins: [dts({ dtsOnly: true, tsconfig: false, generator: "oxc" })],
    write: false,
  });
  return output.filter((file) => file.type === "chunk");
}

/** The help of the command, and then of each subcommand that it lists. */
function commandHelp() {
  const help = (/** @type {string[]} */ ...command) =>
    capture(process.execPath, [bin.heddle, ...command, "--help"]);
  const overview = help();
  const commands = overview.match(/(?<=^ {2})\w+/gm) ?? [];
  return [overview, ...commands.map((command) => help(command))];
}

/** The text of the report. */
export async function apiReport() {
  const entries = Object.entries(exports).filter(([, { types }]) => types);
  const files = [...new Set(entries.map(([, { types = "" }]) => types))];
  const chunks = await bundleDeclarations(files);

  const sections = [
    "The public API of Heddle. `npm run api` writes this file; see compatibility.md.",
  ];
  for (const file of files) {
    const aliases = entries.filter(([, { types }]) => types === file);
    const own = chunks.filter(({ facadeModuleId }) => facadeModuleId === join(root, file));
    const shared = file === files[0] ? chunks.filter(({ isEntry }) => !isEntry) : [];
    const values = await import(pathToFileURL(join(root, aliases[0]?.[1].node ?? "")).href);
    const names = new Set([...own.flatMap((chunk) => chunk.exports), ...Object.keys(values)]);
    const listed = [...names].sort().map((name) => `  ${name in values ? "" : "type "}${name}`);
    sections.push(
      `======== ${aliases.map(([path]) => `heddle${path.slice(1)}`).join(", ")}`,
      ["Exports:", ...listed].join("\n"),
      ...declarationsIn([...own, ...shared].map(({ code }) => code).join("\n")),
    );
  }
  return `${[...sections, "======== The command", ...commandHelp()].join("\n\n")}\n`;
}
