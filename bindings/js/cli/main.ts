#!/usr/bin/env node
// The `heddle` command.

import { createRequire } from "node:module";
import { parseArgs } from "node:util";
import "../node.js";
import { messageOf } from "../base/check.js";
import { bench } from "./bench.js";
import { type Command, columns, type Report, reject } from "./command.js";
import { freeze } from "./freeze.js";
import { inspect } from "./inspect.js";
import { quantize } from "./quantize.js";
import { run } from "./run.js";

const COMMANDS = new Map<string, Command>(
  Object.entries({ inspect, freeze, quantize, run, bench }),
);

const OVERVIEW = [
  "Usage: heddle COMMAND MODEL [options]",
  "",
  ...columns(Array.from(COMMANDS, ([name, { summary }]) => [name, summary])),
  "",
  "`heddle COMMAND --help` lists the options. With --json, each prints its result as JSON.",
  "`heddle --version` prints the version.",
];

function helpOf(name: string, { usage, summary, help }: Command): string[] {
  const options = help.length > 0 ? ["", ...help.map((line) => `  ${line}`)] : [];
  return [`Usage: heddle ${name} ${usage} [--json]`, "", `${summary}.`, ...options];
}

async function execute([name = "", ...args]: string[]): Promise<Report["lines"]> {
  if (["--help", "-h", "help"].includes(name)) return OVERVIEW;
  if (name === "--version") return [createRequire(import.meta.url)("heddle/package.json").version];
  const problem = name ? `there is no command "${name}"` : "a command is needed";
  const command = COMMANDS.get(name) ?? reject(`${problem}: ${[...COMMANDS.keys()].join(", ")}`);
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      ...command.options,
      json: { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return helpOf(name, command);
  if (positionals.length !== 1) reject(`${name} takes one model: heddle ${name} ${command.usage}`);
  const { data, lines } = await command.run(positionals[0]!, values);
  return values.json ? [JSON.stringify(data)] : lines;
}

/** Names come from model files, and must not break a line, reorder it, or command the terminal. */
function plain(line: string): string {
  return line.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

try {
  console.log((await execute(process.argv.slice(2))).map(plain).join("\n"));
} catch (error) {
  console.error(`heddle: ${plain(messageOf(error).replaceAll("\n", " "))}`);
  process.exitCode = 1;
}
