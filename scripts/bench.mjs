// `npm run bench -- [names] [options]` times the packed package against its peers. A name is a
// model, "operators", "startup", "memory", "training", "trees", "generation" or "chain".
// docs/performance.md has the options and the method.

import { existsSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { ENGINES } from "../bench/engines/index.mjs";
import { findAdapter } from "../bench/hosts/host.mjs";
import { nodeHost } from "../bench/hosts/node.mjs";
import { ENSEMBLES, MODELS } from "../bench/models.mjs";
import { runBenchmark } from "../bench/run.mjs";
import { DECODERS } from "../bench/sections/generation.mjs";
import { MEMORY_MODELS } from "../bench/sections/memory.mjs";
import { STARTUP_MODEL } from "../bench/sections/startup.mjs";
import { TUNED_MODEL } from "../bench/sections/training.mjs";
import { adapterEnv } from "./lib/adapters.mjs";
import { findChromium, WEBGPU_FLAGS } from "./lib/chromium.mjs";
import { buildDist, dist } from "./lib/dist.mjs";
import { installNodeModules } from "./lib/install.mjs";
import {
  convertToGguf,
  convertToTflite,
  installPacked,
  installRelease,
  modelsFolder,
  prepareModel,
} from "./lib/models.mjs";
import { root } from "./lib/paths.mjs";
import { choose, Failure, main, run } from "./lib/process.mjs";
import { setUp } from "./lib/toolchain.mjs";

const CHAIN = "chain";
const GPU_MODELS = ["minilm", "resnet18", "mobilenet_v2", "distilgpt2"];
/** The sections that are asked for by name. */
const NAMED_SECTIONS = ["operators", "startup", "memory", "training", "trees", "generation"];
/** Chromium would round timestamps to more than a small dispatch takes. */
const GPU_FLAGS = [...WEBGPU_FLAGS, "--disable-dawn-features=timestamp_quantization"];

/**
 * @param {string} option
 * @param {string} text
 */
function positiveInteger(option, text) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new Failure(`--${option} takes a positive whole number, not "${text}".`);
}

/**
 * npm runs scripts in the package's root, and keeps the user's own folder in INIT_CWD.
 * @param {string} path
 */
const userPath = (path) => resolve(process.env.INIT_CWD ?? "", path);

/** @param {string[]} args */
function parseOptions(args) {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      host: { type: "string", multiple: true, default: [] },
      build: { type: "string", multiple: true, default: [] },
      peer: { type: "string", multiple: true, default: [] },
      threads: { type: "string", multiple: true, default: ["1", "2"] },
      device: { type: "string", default: "cpu" },
      sweep: { type: "boolean", default: false },
      seconds: { type: "string", default: "4" },
      seed: { type: "string", default: "1" },
      only: { type: "string", default: "" },
      node: { type: "string" },
      dev: { type: "boolean", default: false },
      dist: { type: "boolean", default: false },
      against: { type: "string" },
      json: { type: "string" },
    },
  });
  const models = Object.keys(MODELS);
  const onGpu = choose("device", [values.device], ["cpu", "webgpu"])[0] === "webgpu";
  if (values.sweep && !onGpu) throw new Failure("--sweep needs --device webgpu.");
  if (values.sweep && positionals.length + values.peer.length > 0) {
    throw new Failure("--sweep times Heddle on shapes of its own, so it takes no name or --peer.");
  }
  const usual = onGpu
    ? GPU_MODELS
    : [...models.filter((model) => MODELS[model]?.group !== "extra"), ...NAMED_SECTIONS];
  const names =
    positionals.length > 0
      ? choose("name", positionals, [...models, ...NAMED_SECTIONS, CHAIN])
      : values.sweep
        ? []
        : usual;
  const named = models.filter((model) => names.includes(model));
  const peers = Object.keys(ENGINES).filter((engine) =>
    onGpu ? engine === "onnxruntime-web" : engine !== "heddle",
  );
  return {
    ...values,
    models: named,
    sections: [
      ...(named.length > 0 ? [onGpu ? "webgpu" : "models"] : []),
      ...NAMED_SECTIONS.filter((section) => names.includes(section)),
      ...(values.sweep ? ["sweep"] : []),
    ],
    chain: names.includes(CHAIN),
    hosts: choose("host", values.host, ["node", "chromium"]),
    builds: choose("build", values.build, values.dev ? ["relaxed"] : ["relaxed", "baseline"]),
    peers: values.sweep ? [] : choose("peer", values.peer, peers),
    threads: [...new Set(values.threads.map((text) => positiveInteger("threads", text)))],
    seconds: positiveInteger("seconds", values.seconds),
    seed: positiveInteger("seed", values.seed),
    only: new RegExp(values.only, "i"),
  };
}

/**
 * A Node with WebGPU. Unless HEDDLE_GPU names an adapter, it has the machine's own, or SwiftShader
 * where there is none.
 * @param {string} node
 * @param {Parameters<typeof nodeHost>[1]} paths
 */
async function nodeHostWithGpu(node, paths) {
  const host = nodeHost(node, paths, adapterEnv("hardware"));
  return (await findAdapter(host)) ? host : nodeHost(node, paths, adapterEnv("swiftshader"));
}

await main(async (args) => {
  const options = parseOptions(args);
  const toolchain = setUp();
  const chromium = options.hosts.includes("chromium") ? findChromium() : undefined;

  installNodeModules(join(root, "bench"));
  if (options.sections.includes("startup")) prepareModel(STARTUP_MODEL);
  if (options.sections.includes("memory")) MEMORY_MODELS.forEach(prepareModel);
  if (options.sections.includes("training")) prepareModel(TUNED_MODEL);
  if (options.sections.includes("trees")) Object.keys(ENSEMBLES).forEach(prepareModel);
  if (options.sections.includes("generation")) {
    Object.values(DECODERS).forEach(prepareModel);
    if (chromium && options.peers.includes("wllama")) convertToGguf(DECODERS.int4);
  }
  for (const model of options.models) {
    prepareModel(model);
    const meetsLiteRt = options.peers.includes("litert") && MODELS[model]?.peers.includes("litert");
    if (chromium && meetsLiteRt) convertToTflite(model);
  }
  const { against } = options;
  const earlier = against
    ? installRelease(existsSync(userPath(against)) ? userPath(against) : against)
    : undefined;
  if (!options.dist) buildDist(toolchain, options.dev ? "dev" : "release");
  const paths = {
    entry: options.dist ? join(dist, "node.js") : installPacked(),
    modelsFolder,
    earlier,
  };
  if (!existsSync(paths.entry)) throw new Failure("There is no dist/ to time. Leave out --dist.");

  /** @type {Parameters<typeof runBenchmark>[0]} */
  const hosts = [];
  const node = options.node ?? toolchain.node;
  const onGpu = options.device === "webgpu";
  if (options.hosts.includes("node")) {
    hosts.push(() => (onGpu ? nodeHostWithGpu(node, paths) : nodeHost(node, paths)));
  }
  if (chromium) {
    // Playwright is there only once setUp() has run.
    const { chromiumHost } = await import("../bench/hosts/chromium.mjs");
    hosts.push(() => chromiumHost(chromium, paths, onGpu ? GPU_FLAGS : []));
  }
  if (options.sections.length > 0) {
    const results = await runBenchmark(hosts, nodeHost(toolchain.node, paths), options);
    if (options.json) writeFileSync(userPath(options.json), JSON.stringify(results));
  }
  if (options.chain) run(node, ["bench/chain.mjs", paths.entry]);
});
