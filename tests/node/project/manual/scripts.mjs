// Turns the JavaScript and TypeScript blocks of a page into a program to run, and into modules for tsc.

import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { parseAst } from "rolldown/parseAst";
import { transformSync, Visitor } from "rolldown/utils";
import { root } from "../../../../scripts/lib/paths.mjs";

const IMPORT = /^import (type )?(\* as \w+|\w+|\{[^}]*\}) from (".*?");/gm;

/** Packages that the docs import and that the checkout does not install. They go unchecked. */
const ABSENT_PACKAGES = ["@huggingface/transformers"];

export const isScript = ({ language }) => language === "js" || language === "ts";

const lineBreaksOf = (text) => text.replace(/[^\n]/g, "");
const namesIn = (braces) => braces.match(/\w[\w ]*\w|\w/g);

/** Makes each block a scope inside the one before it, on the same lines as in its page. */
function nested(blocks, rewrite) {
  let program = "";
  for (const { code, line } of blocks) {
    program += `{${"\n".repeat(line - program.split("\n").length)}${rewrite(code)}`;
  }
  return program + "}".repeat(blocks.length);
}

/** An import in a form that may stand inside a scope. */
function dynamicImport(statement, isType, clause, from) {
  const names = clause.startsWith("{")
    ? `{ ${namesIn(clause).filter((name) => !name.startsWith("type "))} }`
    : clause.replace("* as ", "");
  return (isType ? "" : `const ${names} = await import(${from});`) + lineBreaksOf(statement);
}

/** The blocks as one JavaScript module, which checks what they print. Its errors give the page's lines. */
export function programOf(blocks) {
  const program = nested(blocks, (code) =>
    code
      .replace(IMPORT, dynamicImport)
      .replace(
        /console\.log\((.*)\); \/\/ (.*)/g,
        (_, values, printed) => `expectPrinted(${JSON.stringify(printed)}, ${values});`,
      ),
  );
  const options = { sourcemap: true, sourceType: "module", tsconfig: false };
  const { code, map, errors } = transformSync("page.mts", program, options);
  if (errors.length > 0) throw errors[0];
  const encoded = Buffer.from(JSON.stringify(map)).toString("base64");
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${encoded}`;
}

/** The blocks as one TypeScript module. Imports move to the first line, so that they bring types too. */
function moduleOf(blocks) {
  const imports = new Map();
  const hoist = (statement, _, clause, from) => {
    const clauses = clause.startsWith("{") ? namesIn(clause).map((name) => `{${name}}`) : [clause];
    for (const each of clauses) imports.set(each.replace("type ", ""), from);
    return lineBreaksOf(statement);
  };
  const body = nested(blocks, (code) =>
    code
      .replace(IMPORT, hoist)
      .replace(/^export default /m, "void ")
      .replace(/^export /gm, ""),
  );
  return Array.from(imports, ([clause, from]) => `import ${clause} from ${from};`).join("") + body;
}

/** What `tsc --strict` says of the pages' scripts. `folder` must be where "heddle" resolves. */
export async function typeErrorsOf(pages, folder) {
  const write = (name, text) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  };
  for (const { page, blocks } of pages) write(`${page}.mts`, moduleOf(blocks.filter(isScript)));
  write("absent.d.ts", ABSENT_PACKAGES.map((name) => `declare module "${name}";`).join("\n"));
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    target: "esnext",
    module: "nodenext",
    types: ["node"],
  };
  write("tsconfig.json", JSON.stringify({ compilerOptions }));

  const tsc = join(root, "node_modules/typescript/bin/tsc");
  return promisify(execFile)(process.execPath, [tsc, "--pretty", "false"], { cwd: folder }).then(
    () => "",
    ({ stdout, message }) => stdout?.replace(/\.mts\((\d+),\d+\)/g, ":$1") || message,
  );
}

/** The places where a block overrules the type checker. */
export function castsIn(code, language) {
  const casts = [];
  const found = ({ start, end }) => {
    const text = code.slice(start, end);
    if (!text.endsWith(" as const")) casts.push(text);
  };
  new Visitor({
    TSAnyKeyword: found,
    TSAsExpression: found,
    TSNonNullExpression: found,
    TSTypeAssertion: found,
  }).visit(parseAst(code, { lang: language }));
  return [...casts, ...(code.match(/@ts-[\w-]+/g) ?? [])];
}
