// Calling a user's `forward` or loss for a trace, with the checks that keep the trace true to it.

import { show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { Variable } from "../../graph/variable.js";
import type { Pass } from "../mode.js";
import {
  FIELD_WATCH,
  inspectNewModules,
  isParameter,
  owners,
  Survey,
  type TreeModule,
} from "../survey.js";
import { watching } from "./field-watch.js";
import type { Tracer } from "./tracer.js";

/** Calls code that may read the fields of these modules and of those below them. */
export function traceReading<T>(roots: readonly TreeModule[], trace: () => T): T {
  const watches = Array.from(new Survey(roots).modules, (module) => module[FIELD_WATCH]);
  return watching(watches, trace);
}

/**
 * Adds a pass's module, or some `parts` of it, to `b`, and fails if that uses parameters or updates
 * buffers which they do not hold. The parts may have left the module since the pass began.
 */
export function traceForward<T>(
  b: Tracer,
  pass: Pass,
  parts: readonly TreeModule[],
  forward: () => T,
): T {
  const roots = [pass.root, ...parts];
  const results = traceReading(roots, () => pass.during(forward));
  const { variables } = new Survey(roots);
  for (const variable of [...b.used, ...b.assigned]) {
    const learns = isParameter(variable) || b.assigned.has(variable);
    if (learns && !variables.has(variable)) failUnowned(pass.root, variable);
  }
  return results;
}

function failUnowned(root: TreeModule, variable: Variable): never {
  inspectNewModules();
  const owner = owners.get(variable);
  const name = owner ? `the "${owner.name}" of ${owner.kind}` : "a variable";
  const message =
    `${root.constructor.name || "a Module"} uses ${name}, ${variable.dtype}${show(variable.shape)}, ` +
    "which none of its public fields holds, so it would be neither trained nor saved: keep it in one, " +
    "not in a #private field or a closure, or else call eval() and requiresGrad(false) on its module";
  throw new HeddleError("invalid-argument", message);
}
