// Writes the seed models into the folder that the argument names.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { init } from "heddle";
import { seedModels } from "./seeds.mjs";

const [folder] = process.argv.slice(2);
await init();
mkdirSync(folder, { recursive: true });
for (const [i, model] of (await seedModels()).entries()) {
  writeFileSync(join(folder, `${i}.onnx`), model);
}
