// The tarball is well formed, and npm builds the package just when another project needs that.

import assert from "node:assert/strict";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { root } from "../../scripts/lib/paths.mjs";
import { createProject, run, settings, tool } from "./project.mjs";

const { workspace, tarball } = settings;

test("publint has nothing to say", async () => {
  const { stdout } = await run(workspace, tool(".bin/publint"), ["run", tarball, "--strict"]);
  assert.match(stdout, /All good/);
});

test("the types are right for every entry point", async () => {
  // The package is of ES modules alone. The default profile also asks for resolvers that predate
  // `exports`, and for CommonJS files, which would hold a second engine.
  await run(workspace, tool(".bin/attw"), [
    tarball,
    "--profile",
    "esm-only",
    "--no-definitely-typed",
  ]);
});

test("the package has no module and no engine function that only tests use", async () => {
  const folder = mkdtempSync(join(workspace, "unpacked-"));
  await run(folder, "tar", ["-xzf", tarball, "--strip-components=1"]);
  const read = (path) => readFileSync(join(folder, path), "utf8");
  const scripts = readdirSync(folder, { recursive: true }).filter((path) => /\.jsx?$/.test(path));

  // Each script is an entry point, or is reached from one by an import or as a worker.
  const { exports, bin } = JSON.parse(read("package.json"));
  const named = (text) => Array.from(text.matchAll(/[\w./-]+\.jsx?(?=["'`])/g), ([path]) => path);
  const reached = new Set(named(JSON.stringify([exports, bin])).map((path) => join(path)));
  for (const script of reached) {
    const paths = named(read(script)).map((path) => join(dirname(script), path));
    for (const path of paths) if (scripts.includes(path)) reached.add(path);
  }
  assert.deepEqual(scripts.toSorted(), [...reached].sort());

  // The build has checked that native.ts lists just the functions of the binary.
  const native = readFileSync(join(root, "bindings/js/engine/native.ts"), "utf8");
  const functions = native.match(/^export interface Native \{.*?^\}/ms)[0].match(/(?<=^ {2})\w+/gm);
  const used = new Set(scripts.flatMap((script) => read(script).match(/\w+/g)));
  assert.deepEqual(
    functions.filter((name) => !used.has(name)),
    [],
  );
});

// git.test.mjs does this with the real build.
test("installing from git builds, and installing in a checkout does not", async () => {
  const checkout = mkdtempSync(join(workspace, "checkout-"));
  for (const path of ["scripts/prepare.mjs", "scripts/lib/paths.mjs"]) {
    cpSync(join(root, path), join(checkout, path));
  }
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  writeFileSync(
    join(checkout, "package.json"),
    JSON.stringify({ ...manifest, devDependencies: {} }),
  );
  const build = 'fs.mkdirSync("dist"); fs.writeFileSync("dist/built", "");';
  writeFileSync(join(checkout, "scripts/build.mjs"), `import fs from "node:fs"; ${build}`);
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "--message=Start"]]) {
    await run(checkout, "git", args);
  }

  await run(checkout, "npm", ["install", "--no-audit", "--no-fund"]);
  assert.equal(existsSync(join(checkout, "dist")), false);
  for (const source of [`git+${pathToFileURL(checkout)}`, checkout]) {
    const project = await createProject("runtime", source);
    assert.ok(existsSync(join(project, "node_modules/heddle/dist/built")), source);
  }
});
