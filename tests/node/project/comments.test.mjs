// What an editor shows on hover, and the site's reference: the comments of the built declarations.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { parseAst } from "rolldown/parseAst";
import { bundleDeclarations } from "../../../scripts/lib/api-report.mjs";
import { root } from "../../../scripts/lib/paths.mjs";
import { castsIn, typeErrorsOf } from "./manual/scripts.mjs";

const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

/** Each entry point, with the declarations of all that it exports and of all that those reach. */
const entries = [];
for (const [path, { types }] of Object.entries(exports)) {
  if (!types || entries.some((entry) => entry.types === types)) continue;
  const [{ code, exports: names }] = await bundleDeclarations([types]);
  entries.push({ name: `heddle${path.slice(1)}`, types, code, names });
}

/** Tables from a dtype or an array's name to a type, whose rows need no comment. */
const TABLES = ["Arrays", "ArrayDTypes", "DataTypeMap"];

/** The declarations and public members in `code` that neither have a comment nor inherit one. */
function undocumented(code) {
  const hasComment = ({ start }) => /\*\/\s*$/.test(code.slice(Math.max(start - 40, 0), start));
  const declarationsIn = (statements) =>
    statements.flatMap((statement) => {
      const node = statement.declaration ?? statement;
      const name = (node.id ?? node.declarations?.[0].id)?.name;
      if (node.type === "TSModuleDeclaration") return declarationsIn(node.body.body);
      const members = node.body?.body ?? node.typeAnnotation?.members ?? [];
      return name ? { name, statement, members, base: node.superClass?.name } : [];
    });
  const declarations = declarationsIn(parseAst(code, { lang: "dts" }).body);

  const nameOf = ({ key }) => code.slice(key.start, key.end);
  const isPublic = ({ key, accessibility }) =>
    key && key.type !== "PrivateIdentifier" && accessibility !== "private";
  const inherits = (base, member) => {
    const parent = declarations.find(({ name }) => name === base);
    if (!parent || member.kind === "constructor") return false;
    const isSame = (other) => other.key && nameOf(other) === nameOf(member);
    return parent.members.some(isSame) || inherits(parent.base, member);
  };
  return declarations.flatMap(({ name, statement, members, base }) => [
    ...(hasComment(statement) ? [] : [name]),
    ...(TABLES.includes(name) ? [] : members)
      // A setter shares the comment of its getter.
      .filter((member) => isPublic(member) && member.kind !== "set")
      .filter((member) => !hasComment(member) && !inherits(base, member))
      .map((member) => `${name}.${nameOf(member)}`),
  ]);
}

/** The code of each `@example`. */
function examplesIn(code) {
  return Array.from(code.matchAll(/@example\n(.*?)\s*\*\//gs), ([, text]) =>
    text.replace(/^ *\* ?/gm, "").replace(/^```\w*$/gm, ""),
  );
}

test("a missing comment would be found", () => {
  const code =
    "/** A. */ declare class A { /** X. */ x: 1; y: 2 }\ndeclare class B extends A { x: 1 }";
  assert.deepEqual(undocumented(code), ["A.y", "B"]);
});

for (const { name, code } of entries) {
  test(`each export of ${name} has a comment, and so has each public member`, () => {
    assert.deepEqual(undocumented(code), []);
  });
}

test("each example passes `tsc --strict` with no cast", async () => {
  mkdirSync(join(root, "build"), { recursive: true });
  const folder = mkdtempSync(join(root, "build/examples-"));
  after(() => rmSync(folder, { recursive: true }));

  // An example leaves out its imports. A name is from its own entry point if that has it.
  const pages = new Map();
  for (const entry of entries) {
    for (const example of examplesIn(entry.code).filter((each) => !pages.has(each))) {
      assert.deepEqual(castsIn(example, "ts"), []);
      const imports = [...new Set(example.match(/\w+/g))].flatMap((word) => {
        const from = [entry, ...entries].find(({ names }) => names.includes(word));
        return from && word !== "default" ? `import { ${word} } from "${from.name}";` : [];
      });
      const page = `${entry.name}/${pages.size}`;
      pages.set(example, {
        page,
        blocks: [{ language: "ts", line: 1, code: `${imports.join("\n")}\n${example}\n` }],
      });
    }
  }
  assert.ok(pages.size > 30, `only ${pages.size} examples were found`);
  const errors = await typeErrorsOf([...pages.values()], folder);
  const failing = [...pages].filter(([, { page }]) => errors.includes(`${page}:`));
  assert.ok(!errors, [errors, ...failing.map(([example]) => example)].join("\n"));
});
