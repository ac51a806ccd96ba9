// The programs of docs/recipes, as their pages have them, in a project that installed the package.
//
// What a page says that its program prints is what judge.py prints. `--real` checks that again.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { before, describe, test } from "node:test";
import { root } from "../../scripts/lib/paths.mjs";
import { blocksOf } from "../node/project/manual/markdown.mjs";
import { castsIn } from "../node/project/manual/scripts.mjs";
import { judge, names, project, shell, supplyModel } from "./models.mjs";

const MOST_LINES = 25;
const NUMBER = /-?\d+(?:\.(\d+))?/g;

const pages = join(root, "docs/recipes");
cpSync(pages, project, { recursive: true });

function readRecipe(name) {
  const blocks = blocksOf(readFileSync(join(pages, `${name}.md`), "utf8"));
  const codeIn = (wanted) =>
    blocks.filter(({ language }) => language === wanted).map(({ code }) => code);
  const [[setup, command], [program], [printed], [python]] = ["sh", "ts", "text", "python"].map(
    codeIn,
  );
  return { name, setup, python, program, command, printed };
}

/** The words must be the same. A number may be rounded the other way in its last digit. */
function assertPrinted(actual, expected) {
  const message = `it printed\n${actual}\nand not\n${expected}`;
  assert.match(expected, /\w/);
  assert.equal(actual.replace(NUMBER, "#"), expected.replace(NUMBER, "#"), message);
  const numbers = actual.match(NUMBER);
  for (const [index, [number, decimals = ""]] of [...expected.matchAll(NUMBER)].entries()) {
    assert.ok(Math.abs(numbers[index] - number) < 1.5 * 10 ** -decimals.length, message);
  }
}

/** speech.wav twice, the second time from 30 seconds on. */
function writeLongRecording(name) {
  const wav = readFileSync(join(pages, "speech.wav"));
  const [header, sound] = [wav.subarray(0, 44), wav.subarray(44)];
  const bytesPerSecond = header.readUInt32LE(28);
  const long = Buffer.concat([header, Buffer.concat([sound], 30 * bytesPerSecond), sound]);
  long.writeUInt32LE(long.length - 8, 4);
  long.writeUInt32LE(long.length - 44, 40);
  writeFileSync(join(project, name), long);
}

for (const recipe of names.map(readRecipe)) {
  const { name, setup, program } = recipe;

  describe(name, () => {
    let expected;
    before(() => {
      writeFileSync(join(project, `${name}.mts`), program);
      expected = { ...recipe, ...supplyModel(recipe) };
    });

    test(`has at most ${MOST_LINES} lines, as the formatter lays them out`, () => {
      const args = ["format", "--stdin-file-path=recipe.ts"];
      assert.equal(String(execFileSync("biome", args, { cwd: root, input: program })), program);
      const lines = program.trimEnd().split("\n");
      assert.ok(lines.length <= MOST_LINES, `it has ${lines.length}`);
      for (const line of lines) assert.ok(line.length <= 100, line);
    });

    test("passes `tsc --strict` with no cast", () => {
      assert.deepEqual(castsIn(program, "ts"), []);
      const flags = "--ignoreConfig --strict --noEmit --skipLibCheck --target esnext --types node";
      // As Node resolves modules, and as a bundler does.
      for (const module of ["nodenext", "preserve"]) {
        shell(`tsc ${flags} --module ${module} ${name}.mts >&2`);
      }
    });

    test("says to install the packages that it imports", () => {
      const imported = program.match(/(?<=from ")(?!\.|node:|heddle)[^"]+/g) ?? [];
      const installed = setup.match(/(?<=^npm install ).*/m)?.[0].split(" ") ?? [];
      assert.deepEqual(installed.sort(), imported.sort());
    });

    test("prints what it should", (t) => {
      const printed = shell(expected.command);
      t.diagnostic(printed);
      assertPrinted(printed, expected.printed);
    });

    if (name === "transcribe") {
      test("prints a line for each 30 seconds", () => {
        writeLongRecording("long.wav");
        assertPrinted(shell("node transcribe.mts long.wav"), recipe.printed.repeat(2));
      });
    }

    if (judge) {
      test("its page shows what Python prints", () => {
        const script = `python -B -W ignore "${join(import.meta.dirname, "judge.py")}" ${name}`;
        assertPrinted(shell(recipe.command.replace(`node ${name}.mts`, script)), recipe.printed);
      });
    }
  });
}
