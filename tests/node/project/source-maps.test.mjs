// The source maps of dist/ lead to the TypeScript, in a development build and in a release.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { root } from "../../../scripts/lib/paths.mjs";

const linesOf = (path) => readFileSync(path, "utf8").split("\n");

test("a stack trace names the line of TypeScript that threw", () => {
  const program = 'import { tensor } from "heddle"; tensor([1]).as("int8");';
  const flags = ["--enable-source-maps", "--input-type=module", "--eval", program];
  const { stderr } = spawnSync(process.execPath, flags, { cwd: root, encoding: "utf8" });
  const [, path, line] = /at .*\((.*tensor\.ts):(\d+):\d+\)/.exec(stderr) ?? assert.fail(stderr);
  assert.match(linesOf(path)[line - 1], /throw new HeddleError\("invalid-argument"/);
});

test("each script's map has its sources, and puts every error code on a line that has it", () => {
  const scripts = readdirSync(join(root, "dist"), { recursive: true })
    .filter((path) => path.endsWith(".js"))
    .map((path) => join(root, "dist", path));
  let checked = 0;
  for (const script of scripts) {
    const lines = linesOf(script);
    const name = /^\/\/# sourceMappingURL=(.+)/m.exec(lines.join("\n"))?.[1];
    const payload = name && JSON.parse(readFileSync(join(dirname(script), name), "utf8"));
    const sources = new Map(
      payload?.sources.map((source) => [source, linesOf(join(dirname(script), source))]),
    );
    const map = payload && new SourceMap(payload);
    for (const [row, text] of lines.entries()) {
      for (const { 1: code, index } of text.matchAll(
        /(?<=new [\w$]+\()["`]([a-z]+-[a-z]+)["`],/g,
      )) {
        const { originalSource, originalLine } = map.findEntry(row, index);
        assert.ok(sources.get(originalSource)[originalLine].includes(code), `${script}:${row + 1}`);
        checked++;
      }
    }
  }
  assert.ok(checked > 50, `only ${checked} codes were found`);
});
