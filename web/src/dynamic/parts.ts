// What the page offers to build with.

import type { Structure } from "heddle/nn";

/** The 3 × 3 kernels that the module "filter" can be swapped for. */
export const KERNELS = {
  edges: [-1, -1, -1, -1, 8, -1, -1, -1, -1],
  emboss: [-2, -1, 0, -1, 1, 1, 0, 1, 2],
  sharpen: [0, -1, 0, -1, 5, -1, 0, -1, 0],
};

/** The name of one of them. */
export type Filter = keyof typeof KERNELS;

/** Structures to start from. */
export const PRESETS = {
  Branch: {
    kind: "sequence",
    steps: [
      { kind: "loop", condition: "dark", body: { kind: "fn", name: "brighten" }, maxIterations: 8 },
      {
        kind: "conditional",
        condition: "bright",
        ifTrue: { kind: "fn", name: "invert" },
        ifFalse: "filter",
      },
    ],
  },
  Parallel: {
    kind: "parallel",
    branches: [{ kind: "sequence", steps: ["filter", "grow"] }, "blur"],
    combiner: "max",
  },
  Loop: {
    kind: "sequence",
    steps: ["filter", { kind: "loop", condition: "dark", body: "grow", maxIterations: 12 }],
  },
} satisfies Record<string, Structure>;

/** The name of one of them. */
export type Preset = keyof typeof PRESETS;

/** The pixels along each side of the input. */
export const SIDE = 64;

/** A sun over hills, at a brightness from 0 to 1. */
export function scene(brightness: number): Float32Array {
  return Float32Array.from({ length: SIDE * SIDE }, (_, index) => {
    const [x, y] = [index % SIDE, Math.floor(index / SIDE)];
    const shade = () => {
      if (y > 50 + 4 * Math.sin(x / 7)) return 0.2;
      if (y > 27 + Math.abs(((x + 20) % 40) - 20) * 0.9) return 0.45;
      return Math.hypot(x - 21, y - 17) < 9 ? 1 : 0.72;
    };
    return Math.min(1, 1.25 * brightness * shade());
  });
}
