// What can go wrong with a structure of image filters, in the visitor's terms.

import type { HeddleError } from "heddle";
import type { Structure } from "heddle/nn";
import { count } from "../shared/format.ts";
import { SIDE } from "./parts.ts";

/** "concat" in a loop doubles the width each time, and would soon fill the tab's memory. */
const MOST_WIDTH = 16 * SIDE;

/** The widest image that a part can make of one so wide. Fails if that is too wide to show. */
export function checkWidth(part: Structure | undefined, width = SIDE, path = "structure"): number {
  if (typeof part !== "object") return width;
  switch (part.kind) {
    case "fn":
      return width;
    case "sequence":
      return part.steps.reduce<number>(
        (w, step, i) => checkWidth(step, w, `${path}.steps[${i}]`),
        width,
      );
    case "conditional":
      return Math.max(
        checkWidth(part.ifTrue, width, `${path}.ifTrue`),
        checkWidth(part.ifFalse, width, `${path}.ifFalse`),
      );
    case "loop": {
      let widest = width;
      for (let pass = 0, before = 0; pass < part.maxIterations && widest > before; pass++) {
        before = widest;
        widest = checkWidth(part.body, widest, `${path}.body`);
      }
      return widest;
    }
    case "parallel": {
      const widths = part.branches.map((each, i) =>
        checkWidth(each, width, `${path}.branches[${i}]`),
      );
      if (part.combiner !== "concat") return Math.max(...widths);
      const total = widths.reduce((sum, each) => sum + each);
      if (total <= MOST_WIDTH) return total;
      const limit = `this page shows at most ${count(MOST_WIDTH)}`;
      throw new Error(
        `${path}.combiner: "concat" can make the image ${count(total)} pixels wide, and ${limit}`,
      );
    }
  }
}

/** Heddle reports a mismatch by its operator and shapes. Here only a combiner's widths can differ. */
export function explain(error: HeddleError): Error {
  const [, path] = /"(structure[^"]*\.combiner)"/.exec(error.message) ?? [];
  if (error.code !== "shape-mismatch" || !path) return error;
  return new Error(
    `${path}: the branches give images of different widths, which only "concat" can join`,
  );
}
