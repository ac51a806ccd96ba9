// The README, the changelog and docs/ say what is so: their code runs, and their links work.
//
// js, ts A page's blocks run in order as one program, in a folder with the models of
//        manual/write_models.py. Each block sees the names of those before it. A comment after a
//        `console.log` is what that must print. A block that needs a browser or a bundler has
//        `<!-- tested by PATH -->` above it, or `<!-- not tested: REASON -->`, and is not run.
//        Every block, run or not, must pass `tsc --strict` as TypeScript, with no cast.
// cpp    A block is quoted from a file that is compiled, with `// ...` for what it leaves out.
// sh     A `heddle` command is run. An npm script has to exist; the suites are its test.
// cmake  and plain text are not code that a test can run. Any other language is refused.
//
// Of docs/recipes this checks only the links: tests/recipes runs their code on the packed package.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { after, describe, test } from "node:test";
import { promisify } from "node:util";
import { root } from "../../../scripts/lib/paths.mjs";
import { skip as withoutGpu } from "../support/gpu.mjs";
import { python } from "../support/helpers.mjs";
import { anchorsOf, blocksOf, linksOf } from "./manual/markdown.mjs";
import { castsIn, isScript, programOf, typeErrorsOf } from "./manual/scripts.mjs";

const read = (path) => readFileSync(join(root, path), "utf8");
const filesIn = (folder, pattern) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));

// Inside the checkout, "heddle" resolves to the package.
mkdirSync(join(root, "build"), { recursive: true });
const folder = mkdtempSync(join(root, "build/manual-"));
after(() => rmSync(folder, { recursive: true }));
python(join(root, "tests/node/project/manual/write_models.py"), folder);
const node = (...args) =>
  promisify(execFile)(process.execPath, args, { cwd: folder, timeout: 120_000 });

const unindented = (code) => code.replace(/^ +/gm, "");
const compiled = ["src", "tests/cpp"]
  .flatMap((part) => filesIn(part, /\.(cpp|h)$/))
  .map(read)
  .map(unindented);
const { scripts } = JSON.parse(read("package.json"));

function checkScript({ code, language, remark }) {
  assert.deepEqual(castsIn(code, language), []);
  if (remark === undefined || remark.startsWith("not tested: ")) return;
  assert.ok(existsSync(join(root, remark.replace("tested by ", ""))), remark);
}

/** How to check a block in each language, besides running and type-checking a page's scripts. */
const CHECKS = {
  js: checkScript,
  ts: checkScript,
  cpp({ code }) {
    const parts = unindented(code).split("// ...\n");
    const isQuoted = compiled.some((source) => parts.every((part) => source.includes(part)));
    assert.ok(isQuoted, `no source file has this:\n${code}`);
  },
  async sh({ code }) {
    for (const [name] of code.matchAll(/(?<=npm run )[\w:-]+/g)) assert.ok(name in scripts, name);
    for (const [words] of code.matchAll(/(?<=^heddle )[^#\n]+/gm)) {
      await node(join(root, "dist/cli/main.js"), ...words.trim().split(/ +/));
    }
  },
  cmake() {},
  text() {},
};

const pages = ["README.md", "CHANGELOG.md", ...filesIn("docs", /\.md$/)].map((page) => {
  const text = read(page);
  return { page, text, blocks: page.startsWith("docs/recipes/") ? [] : blocksOf(text) };
});

test("every script passes `tsc --strict` against the package's types", async () => {
  const errors = await typeErrorsOf(pages, join(folder, "types"));
  assert.ok(!errors, errors);
});

test("a type error and a cast would be found, and an error names its page and line", async () => {
  const blocks = blocksOf('# Title\n\n```js\nimport { zeros } from "heddle";\nzeros("3");\n```\n');
  const errors = await typeErrorsOf([{ page: "docs/wrong.md", blocks }], join(folder, "wrong"));
  assert.match(errors, /^docs\/wrong\.md:5: error TS2345/);
  const casts = castsIn("let a: any = [b as C, d!, [1] as const];", "ts");
  assert.deepEqual(casts, ["any", "b as C", "d!"]);
});

for (const { page, text, blocks } of pages) {
  describe(page, () => {
    test("its links lead somewhere", () => {
      for (const { path, anchor } of linksOf(text)) {
        const target = path ? join(dirname(page), path) : page;
        assert.ok(existsSync(join(root, target)), target);
        if (anchor) assert.ok(anchorsOf(read(target)).includes(anchor), `${target}#${anchor}`);
      }
    });

    for (const block of blocks) {
      test(`the ${block.language} at line ${block.line}`, () =>
        (CHECKS[block.language] ?? assert.fail("no test knows this language"))(block));
    }

    const running = blocks.filter((block) => isScript(block) && !block.remark);
    if (running.length === 0) return;
    const needsGpu = running.some(({ code }) => code.includes('"webgpu"'));
    test("its scripts run", { skip: needsGpu && withoutGpu }, async () => {
      const program = join(folder, `${page.replaceAll("/", "-")}.mjs`);
      writeFileSync(program, programOf(running));
      await node(
        "--enable-source-maps",
        "--import",
        new URL("manual/host.mjs", import.meta.url).href,
        program,
        ...(needsGpu ? ["gpu"] : []),
      );
    });
  });
}
