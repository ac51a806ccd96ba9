// The package's declarations, as a user's compiler and editor see them.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../../scripts/lib/paths.mjs";

/** What `tsc --strict` has to say about the files of a folder, which import the built package. */
function typeErrors(folder) {
  const options = "--ignoreConfig --noEmit --strict --target es2022 --module nodenext".split(" ");
  const files = readdirSync(folder).map((name) => join(folder, name));
  const tsc = spawnSync(join(root, "node_modules/.bin/tsc"), [...options, ...files], {
    encoding: "utf8",
  });
  return tsc.status === 0 ? "" : `${tsc.error ?? "tsc failed:"}\n${tsc.stdout}${tsc.stderr}`;
}

test("the types accept and refuse what the files in types/ expect", () => {
  assert.equal(typeErrors(join(import.meta.dirname, "types")), "");
});

// A C++ test keeps that table equal to the engine's registry.
test("OpName lists the operators of docs/operators.md, except the internal ones", () => {
  const read = (path) => readFileSync(join(root, path), "utf8");
  const table = read("docs/operators.md").match(
    /(?<=^\| )\S+(?= \| (primitive|composite|fused) )/gm,
  );
  assert.deepEqual(
    read("bindings/js/builder/op-name.ts").match(/(?<=\| ")[^"]+/g),
    table.filter((name) => !name.startsWith("heddle.")),
  );
});
