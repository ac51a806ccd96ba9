// The tarball is well formed, and npm builds the package just when another project needs that.

import assert from "node:assert/strict";
import { cpSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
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
