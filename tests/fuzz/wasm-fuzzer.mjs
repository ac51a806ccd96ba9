// Tries models on the WebAssembly build, in a worker, so that one that hangs can be stopped.

import { Worker } from "node:worker_threads";
import { keepFinding } from "./campaign.mjs";
import { mutate } from "./mutate.mjs";

/** Processor time, so that a busy machine makes no findings. */
const MOST_SECONDS = 4;

const processorSeconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;

export class WasmFuzzer {
  /** How many models ended in each way. */
  counts = {};
  /** A description of each, once for each kind of failure. */
  findings = [];
  #seen = new Set();
  #options;
  #worker;

  /** Takes the options of `init`. */
  constructor(options) {
    this.#options = options;
  }

  #outcomeOf(bytes) {
    const script = new URL("wasm-worker.mjs", import.meta.url);
    this.#worker ??= new Worker(script, { workerData: this.#options });
    return new Promise((resolve) => {
      let phase;
      const deadline = processorSeconds() + MOST_SECONDS;
      const finish = async (outcome, isFatal) => {
        clearInterval(watchdog);
        this.#worker.removeAllListeners("message").removeAllListeners("error");
        if (isFatal) await this.close();
        resolve({ phase, message: "", ...outcome });
      };
      // A run may rightly take long, and one step of it can too.
      const watchdog = setInterval(() => {
        if (processorSeconds() > deadline)
          finish({ code: phase === "run" ? "aborted" : "hung" }, true);
      }, 200);
      this.#worker
        .on("error", (error) => finish({ code: "internal", message: error.stack }, true))
        .on("message", (answer) => {
          if (answer.code) finish(answer);
          else phase = answer.phase;
        })
        .postMessage(new Uint8Array(bytes));
    });
  }

  /** Gives `{ code, phase, message }`. The code is an error's, or ran, aborted, hung or greedy. */
  async attempt(bytes) {
    const outcome = await this.#outcomeOf(bytes);
    const { code, phase, message } = outcome;
    this.counts[code] = (this.counts[code] ?? 0) + 1;
    const kind = `${code} ${phase} ${message.replace(/".*?"|\[.*?\]|\(.*|-?\d+/g, "")}`;
    const isNew = !this.#seen.has(kind);
    this.#seen.add(kind);
    if (code === "hung" || code === "greedy" || (code === "internal" && isNew)) {
      this.findings.push(
        `${code} in ${phase}: ${keepFinding(`wasm-${code}-${phase}`, bytes)}\n${message}`,
      );
      console.error(this.findings.at(-1));
    }
    return outcome;
  }

  /** Tries a mutant of `models` in each of the `rounds`. Some that run are mutated further. */
  async attemptMutants(rounds, models, random) {
    const survivors = [];
    for (const _ of rounds) {
      const parents = survivors.length > 100 && random.chance() ? survivors : models;
      const mutant = mutate(random.pick(parents), random);
      const { code } = await this.attempt(mutant);
      if (code === "ran") survivors[Math.min(survivors.length, random.integer(0, 4000))] = mutant;
    }
  }

  async close() {
    await this.#worker?.terminate();
    this.#worker = undefined;
  }
}
