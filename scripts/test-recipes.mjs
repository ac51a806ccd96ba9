// `npm run test:recipes -- [recipes] [--dist] [--real]` runs the programs of docs/recipes on the
// packed package. `--dist` packs dist/ as it is, without building it first. `--real` exports the
// models that small ones otherwise stand in for, and asks Python again what each should print.

import { cpSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import { buildDist } from "./lib/dist.mjs";
import { installNodeModules } from "./lib/install.mjs";
import { installPacked, prepareModel } from "./lib/models.mjs";
import { root } from "./lib/paths.mjs";
import { choose, main, run } from "./lib/process.mjs";
import { python } from "./lib/pythons.mjs";
import { setUp } from "./lib/toolchain.mjs";

await main((args) => {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { dist: { type: "boolean" }, real: { type: "boolean" } },
  });
  const pages = readdirSync(join(root, "docs/recipes")).filter((file) => file.endsWith(".md"));
  const known = pages.map((page) => basename(page, ".md"));
  const names = choose("recipe", positionals, known);
  const toolchain = setUp();
  if (!values.dist) buildDist(toolchain, "release");
  if (values.real && names.includes("chat")) prepareModel("smollm2_optimum");

  // The project finds the recipes' other packages in the folder above it, and in the checkout.
  const above = join(root, "build/recipes");
  for (const name of ["package.json", "package-lock.json"]) {
    cpSync(join(root, "tests/recipes", name), join(above, name));
  }
  installNodeModules(above);
  installPacked("recipes/project");

  const judge = values.real ? python("manual") : undefined;
  const settings = { names, project: join(above, "project"), judge };
  run(toolchain.node, ["--test", "--test-reporter=spec", "tests/recipes/recipes.test.mjs"], {
    env: { ...toolchain.env, HEDDLE_RECIPES: JSON.stringify(settings) },
  });
});
