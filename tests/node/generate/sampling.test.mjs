// Sampling on the CPU.

import { describe } from "node:test";
import { testSampling } from "./sampling.mjs";

describe("sampling", () => testSampling({}, 4000));
