// Sampling on the CPU.

import { describe } from "node:test";
import { testDistributions, testEdgeCases } from "./sampling.mjs";

describe("sampling", () => {
  testDistributions(4000);
  testEdgeCases({});
});
