// Checks bindings/js/engine/native.ts against the TypeScript declarations that Embind emits for a binary.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./paths.mjs";
import { run } from "./process.mjs";

/**
 * Fails if the two disagree. bindings/embind/check-native.ts has the rules.
 * @param {import("./toolchain.mjs").Toolchain} toolchain
 * @param {string} emitted the path of the declarations
 */
export function checkNativeTypes({ env }, emitted) {
  // Embind declares every class as the same empty interface, so any would pass for any other. This
  // gives each the `kind` by which native.ts tells its handles apart.
  const declarations = readFileSync(emitted, "utf8")
    .replace(/^export interface (\w+) extends ClassHandle \{/gm, '$& readonly kind: "$1";')
    .replace(/^interface EmbindModule/m, "export $&");
  writeFileSync(join(root, "build/embind.d.ts"), declarations);
  run("tsc", ["--project", "bindings/embind"], { env });
}
