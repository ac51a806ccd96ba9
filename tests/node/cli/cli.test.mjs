// The `heddle` command, as a shell would run it. NumPy writes the inputs and reads the outputs.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  closeSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  watch,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { python } from "../support/helpers.mjs";

const folder = mkdtempSync(join(tmpdir(), "heddle-cli-"));
after(() => rmSync(folder, { recursive: true }));
const inFolder = (code) =>
  python("-c", `import os, sys, numpy as np, onnx\nos.chdir(sys.argv[1])\n${code}`, folder);

inFolder(`
def model(name, text):
    header = '<ir_version: 8, opset_import: ["" : 17, "mill" : 1, "com.microsoft" : 1]>'
    onnx.save(onnx.parser.parse_model(header + text), name)

model("pair.onnx", """g (float[n, 3] x, int64[n] ids) => (float[n, 3] y, int64[n] sums)
    <float two = {2}> { four = Add(two, two)  y = Mul(x, four)  sums = Add(ids, ids) }""")
model("lone.onnx", "g (float[n, m] x) => (float[n, m] y) { y = Neg(x) }")
model("odd.onnx", "g (float[n] x) => (float[n] y) { a = mill.Warp(x)  b = Relu(a)  y = Relu(b) }")
model("int32.onnx", "g (int32[n] x) => (int32[n] y) { y = Identity(x) }")
model("words.onnx", "g (string[n] x) => (string[n] y) { y = Identity(x) }")
model("contrib.onnx", """g (float[n, 2] x) => (float[n, 2] y, float[n, 2] same)
    <float[2] bias = {1, 2}> { y = com.microsoft.BiasGelu(x, bias)  same = Identity(x) }""")
def ones(*shape):
    return "float" + str(list(shape)), "{" + ", ".join(["1"] * int(np.prod(shape))) + "}"

# A cache whose head size is free, and a mask that covers the cache and the new tokens.
model("decoder.onnx", """g (float[batch, length, 8] x, float[batch, past_length, size] past,
      int64[batch, total] mask) => (float[batch, total, size] y) <%s w = %s, int64[1] last = {2}> {
    key = MatMul(x, w)  keys = Concat<axis = 1>(past, key)
    weights = Cast<to = 1>(mask)  column = Unsqueeze(weights, last)  y = Mul(keys, column) }""" % ones(8, 64))
# Whisper's first layers: a strided convolution, and a table of positions.
model("speech.onnx", """g (float[batch, mels, frames] x) => (float[batch, 1, 150] y)
    <%s w = %s, %s positions = %s> {
    h = Conv<pads = [1, 1], strides = [2]>(x, w)  y = Add(h, positions) }""" % (*ones(1, 80, 3), *ones(150)))
model("patches.onnx", """g (float[batch, 3, rows, columns] x) => (float[batch, 144] y)
    <%s w = %s, %s positions = %s> {
    h = Conv<strides = [8, 8]>(x, w)  flat = Flatten(h)  y = Add(flat, positions) }""" % (*ones(1, 3, 8, 8), *ones(144)))
model("audio.onnx", """g (float[batch, 1, samples] x) => (float[batch, 1, frames] y)
    <%s w = %s> { y = Conv(x, w) }""" % ones(1, 1, 400))
model("fifths.onnx", """g (int64[batch, length] x) => (int64[rows, 5] y)
    <int64[2] shape = {-1, 5}> { y = Reshape(x, shape) }""")
def cached(name, caches):
    def ports(prefix): return ", ".join(f'float[n, {size}] "{prefix}.{cache}"' for cache, size in caches)
    nodes = " ".join(f'"present.{cache}" = Identity("past_key_values.{cache}")' for cache, _ in caches)
    model(name, f"g (float[n] x, {ports('past_key_values')}) => (float[n] y, {ports('present')}) {{ y = Neg(x) {nodes} }}")
def pairs(layers, kind, size):
    return [(f"{layer}.{kind}{part}", size) for layer in layers for part in ("key", "value")]
cached("caches.onnx", pairs(range(30), "", 2))
cached("mixed.onnx", pairs(range(3), "decoder.", 2) + pairs([0, 2], "encoder.", 3) + pairs(range(3), "odd.", 4)[1:])
hostile = onnx.load("lone.onnx")
hostile.graph.output[0].name = hostile.graph.node[0].output[0] = "../\\x1b[2Jy"
onnx.save(hostile, "hostile.onnx")

x = np.arange(6, dtype="f4").reshape(2, 3)
np.save("x.npy", x)
np.save("fortran.npy", np.asfortranarray(x))
np.save("big-endian.npy", x.astype(">f4"))
with open("version2.npy", "wb") as file:
    np.lib.format.write_array(file, x, (2, 0))
np.save("doubles.npy", x.astype("f8"))
np.save("huge.npy", np.array([[1e39]]))
np.save("ends.npy", np.array([-2**31, 2**31 - 1]))
np.save("objects.npy", np.array([{}]))
np.save("records.npy", np.zeros(1, [("a", "f4")]))
open("page.onnx", "w").write("<!doctype html><title>Not found</title>")
open("cut.npy", "wb").write(open("x.npy", "rb").read()[:-4])
np.save("ids.npy", np.array([1, 2**60]))

arrays = {"x": x.astype("f8"), "ids": np.array([1, 2**60])}
np.savez("stored.npz", **arrays)
np.savez_compressed("deflated.npz", **arrays)
np.savez("unnamed.npz", x)
np.savez("objects.npz", x=np.array([{}]))
stored = open("stored.npz", "rb").read()
open("cut.npz", "wb").write(stored[:-30])
open("flipped.npz", "wb").write(stored.replace(np.float64(5).tobytes(), np.float64(6).tobytes()))
# With no room below its limits, zipfile writes the records of an archive of over 4 GiB.
import zipfile
zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 1
np.savez_compressed("zip64.npz", **arrays)`);

const command = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));
const heddle = (...args) =>
  spawnSync(process.execPath, [command, ...args], { cwd: folder, encoding: "utf8" });

function succeed(...args) {
  const { status, stdout, stderr } = heddle(...args);
  assert.equal(status, 0, stderr);
  return args.includes("--json") ? JSON.parse(stdout) : stdout;
}

const NEGATED = [
  [0, -1, -2],
  [-3, -4, -5],
];

describe("heddle inspect", () => {
  it("gives inputs, outputs, operator counts and the size", () => {
    const report = succeed("inspect", "pair.onnx", "--json");
    assert.deepEqual(report.inputs[0], { name: "x", dtype: "float32", shape: ["n", 3] });
    assert.deepEqual(report.outputs[1], { name: "sums", dtype: "int64", shape: ["n"] });
    assert.deepEqual([report.operators, report.unsupported], [{ Add: 2, Mul: 1 }, []]);
    assert.equal(report.bytes, statSync(join(folder, "pair.onnx")).size);
  });

  it("folds a decoder's caches into one line, except in JSON", () => {
    const ports = succeed("inspect", "caches.onnx").split("\n").slice(1, 7);
    assert.deepEqual(
      ports.map((line) => line.trim().split(/ {2,}/)),
      [
        ["Inputs"],
        ["x", "float32[n]"],
        ["past_key_values.{0..29}.{key,value}", "float32[n, 2]", "(60 tensors)"],
        ["Outputs"],
        ["y", "float32[n]"],
        ["present.{0..29}.{key,value}", "float32[n, 2]", "(60 tensors)"],
      ],
    );
    const { inputs, outputs } = succeed("inspect", "caches.onnx", "--json");
    assert.deepEqual([inputs.length, outputs.length], [61, 61]);
    assert.match(
      succeed("bench", "caches.onnx", "--runs", "1"),
      /present\.\{0\.\.29\}.*\(60 tensors\)/,
    );
    assert.match(
      heddle("run", "caches.onnx", "-i", "z=x.npy").stderr,
      /it has x, past_key_values\S+\n/,
    );
  });

  it("folds only caches of one type, and names none that the model lacks", () => {
    assert.deepEqual(succeed("inspect", "mixed.onnx").match(/present\S+/g), [
      "present.{0..2}.decoder.{key,value}",
      "present.{0,2}.encoder.{key,value}",
      ...["0.odd.value", "1.odd.key", "1.odd.value", "2.odd.key", "2.odd.value"].map(
        (name) => `present.${name}`,
      ),
    ]);
  });

  it("describes a model that cannot run, and says why", () => {
    const text = succeed("inspect", "odd.onnx");
    assert.match(text, /x +float32\[n\].*Relu +2.*Unsupported\n +mill\.Warp\n$/s);
  });
});

describe("heddle freeze", () => {
  it("writes a model that onnx.checker accepts", () => {
    const report = succeed("freeze", "pair.onnx", "-o", "frozen.onnx", "--dim", "n=2", "--json");
    assert.deepEqual([report.nodesBefore, report.nodesAfter], [3, 2]);
    const printed = inFolder(`onnx.checker.check_model("frozen.onnx", full_check=True)
print(onnx.load("frozen.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value)`);
    assert.equal(printed, "2\n");
  });

  it("keeps com.microsoft operators unless asked, and reports what the file holds", () => {
    for (const flags of [[], ["--standard"]]) {
      const report = succeed("freeze", "contrib.onnx", "-o", "frozen.onnx", "--json", ...flags);
      const printed = inFolder(`graph = onnx.load("frozen.onnx").graph
print(len(graph.node), sum(len(t.raw_data) for t in graph.initializer), graph.node[0].domain)`);
      const domain = flags.length === 0 ? "com.microsoft" : "";
      assert.equal(printed, `${report.nodesAfter} ${report.bytesAfter} ${domain}\n`);
    }
  });

  it("leaves nothing behind when it fails", () => {
    writeFileSync(join(folder, "kept.onnx"), "earlier");
    const before = readdirSync(folder);
    assert.equal(heddle("freeze", "odd.onnx", "-o", "kept.onnx").status, 1);
    assert.equal(heddle("freeze", "pair.onnx", "-o", ".").status, 1);
    assert.equal(readFileSync(join(folder, "kept.onnx"), "utf8"), "earlier");
    assert.deepEqual(readdirSync(folder), before);
  });
});

describe("heddle run", () => {
  it("reads and writes .npy files", () => {
    succeed("run", "pair.onnx", "-i", "x=x.npy", "-i", "ids=ids.npy", "-o", "out");
    const printed = inFolder(`print(np.load("out/y.npy").tolist(), np.load("out/sums.npy"))`);
    assert.match(
      printed,
      /^\[\[0.0, 4.0, 8.0\], \[12.0, 16.0, 20.0\]\] \[ +2 2305843009213693952\]/,
    );
  });

  for (const file of ["fortran.npy", "big-endian.npy", "version2.npy", "doubles.npy"]) {
    it(`reads ${file}`, () => {
      assert.deepEqual(succeed("run", "lone.onnx", "-i", file, "--json").y.data, NEGATED);
    });
  }

  for (const file of ["stored.npz", "deflated.npz", "zip64.npz"]) {
    it(`reads ${file}, and writes a .npz file that NumPy reads`, () => {
      succeed("run", "pair.onnx", "-i", file, "-o", `of-${file}`);
      inFolder(`given, found = np.load("${file}"), np.load("of-${file}")
assert found.files == ["y", "sums"] and found.zip.testzip() is None
np.testing.assert_array_equal(found["y"], 4 * given["x"].astype("f4"), strict=True)
np.testing.assert_array_equal(found["sums"], 2 * given["ids"], strict=True)`);
    });
  }

  it("takes one array of a .npz file: the only one, or that of the input's name", () => {
    for (const setting of ["unnamed.npz", "x=unnamed.npz", "x=stored.npz"]) {
      assert.deepEqual(succeed("run", "lone.onnx", "-i", setting, "--json").y.data, NEGATED);
    }
  });

  it("reads int64 for an int32 input", () => {
    const { y } = succeed("run", "int32.onnx", "-i", "ends.npy", "--json");
    assert.deepEqual(y.data, [-(2 ** 31), 2 ** 31 - 1]);
  });

  it("reads and writes JSON, with what its numbers cannot hold as strings", () => {
    const feeds = {
      x: [[1, "NaN", "-Infinity"]],
      ids: { shape: [1], data: [`${2n ** 60n + 1n}`] },
    };
    writeFileSync(join(folder, "feeds.json"), `\ufeff${JSON.stringify(feeds)}\r\n`);
    succeed("run", "pair.onnx", "-i", "feeds.json", "-o", "results.json");
    assert.deepEqual(JSON.parse(readFileSync(join(folder, "results.json"))), {
      y: { dtype: "float32", shape: [1, 3], data: [[4, "NaN", "-Infinity"]] },
      sums: { dtype: "int64", shape: [1], data: [`${2n ** 61n + 2n}`] },
    });
  });

  it("reads the NaN and infinities that Python writes, and leaves text alone", () => {
    const words = ['a "NaN" \\', "Infinity"];
    inFolder(`import json; json.dump([[np.nan, -np.inf]], open("python.json", "w"))`);
    writeFileSync(join(folder, "texts.json"), JSON.stringify(words));
    const { y } = succeed("run", "lone.onnx", "-i", "python.json", "--json");
    assert.deepEqual(y.data, [["NaN", "Infinity"]]);
    assert.deepEqual(succeed("run", "words.onnx", "-i", "texts.json", "--json").y.data, words);
  });

  it("keeps a model's names out of paths and of the terminal's controls", () => {
    const text = succeed("run", "hostile.onnx", "-i", "x.npy", "-o", "safe");
    assert.ok(!text.includes("\x1b"));
    assert.deepEqual(readdirSync(join(folder, "safe")), ["..%2F%1B%5B2Jy.npy"]);
  });
});

it("heddle bench times and profiles made-up inputs", () => {
  const flags = ["--dim", "m=5", "--runs", "3", "--trace", "trace.json", "--json"];
  const { dims, runs, operators } = succeed("bench", "lone.onnx", ...flags);
  assert.deepEqual([dims, runs, operators[0].op], [{ n: 1, m: 5 }, 3, "Neg"]);
  assert.equal(JSON.parse(readFileSync(join(folder, "trace.json"))).traceEvents.length, 1);
});

describe("heddle bench takes sizes from the model", () => {
  const cases = [
    ["decoder.onnx", { batch: 1, length: 16, past_length: 0, size: 64, total: 16 }],
    [
      "decoder.onnx --dim past_length=100 --dim length=1",
      { batch: 1, length: 1, past_length: 100, size: 64, total: 101 },
    ],
    ["speech.onnx", { batch: 1, mels: 80, frames: 300 }],
    ["patches.onnx", { batch: 1, rows: 96, columns: 96 }],
    ["audio.onnx --dim samples=16000", { batch: 1, samples: 16000 }],
    ["lone.onnx -i x.npy", { n: 2, m: 3 }],
  ];
  for (const [line, sizes] of cases) {
    it(line, () => {
      assert.deepEqual(succeed("bench", ...line.split(" "), "--runs=1", "--json").dims, sizes);
    });
  }
});

it("heddle explains itself", () => {
  assert.match(succeed("--help"), /inspect.*freeze.*run.*bench/s);
  assert.match(succeed("freeze", "--help"), /--output FILE/);
});

it("heddle bench shows the outputs for the inputs that it makes up", () => {
  const bench = (model) => succeed("bench", model, "--dim=n=3", "--runs=1");
  assert.match(bench("pair.onnx"), /sums +int64\[3\] +2, 2, 2\n/);
  assert.match(bench("words.onnx"), /y +string\[3\] +1, 1, 1\n/);
});

describe("an output that exists", { skip: process.platform === "win32" }, () => {
  it("stays private", () => {
    const path = join(folder, "private.json");
    writeFileSync(path, "", { mode: 0o600 });
    succeed("run", "lone.onnx", "-i", "x.npy", "-o", path);
    assert.equal(statSync(path).mode & 0o777, 0o600);
  });

  it("stays a pipe", () => {
    const path = join(folder, "pipe.json");
    execFileSync("mkfifo", [path]);
    // A writer of our own keeps both ends from blocking as they open.
    const [writer, reader] = [openSync(path, "r+"), openSync(path, "r")];
    succeed("run", "lone.onnx", "-i", "x.npy", "-o", path);
    closeSync(writer);
    assert.ok(statSync(path).isFIFO());
    assert.deepEqual(JSON.parse(readFileSync(reader, "utf8")).y.data, NEGATED);
    closeSync(reader);
  });
});

describe("an interrupted command", { skip: process.platform === "win32" }, () => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    it(`leaves no temporary file after ${signal}`, async (t) => {
      // The first output is drafted, and the second then waits for a reader that never comes.
      const output = mkdtempSync(join(folder, "interrupted-"));
      execFileSync("mkfifo", [join(output, "sums.npy")]);
      const watcher = watch(output);
      t.after(() => watcher.close());
      const args = ["run", "pair.onnx", "-i", "x=x.npy", "-i", "ids=ids.npy", "-o", output];
      const child = spawn(process.execPath, [command, ...args], { cwd: folder });
      watcher.once("change", () => child.kill(signal));
      assert.deepEqual(await once(child, "exit"), [null, signal]);
      assert.deepEqual(readdirSync(output), ["sums.npy"]);
    });
  }
});

describe("heddle fails with one line", () => {
  writeFileSync(join(folder, "inexact.json"), '{"x": [[1, 2, 3]], "ids": [9007199254740993]}');
  writeFileSync(join(folder, "latin1.json"), '["café"]', "latin1");
  const cases = [
    ["", /a command is needed/],
    ["melt pair.onnx", /no command "melt"/],
    ["run pair.onnx --fast", /--fast/],
    ["inspect absent.onnx", /absent\.onnx/],
    ["inspect x.npy", /x\.npy/],
    ["bench page.onnx", /HTML/],
    ["run lone.onnx -i records.npy", /"records", not numbers/],
    ["freeze pair.onnx", /-o FILE/],
    ["freeze pair.onnx -o absent/out.onnx", /could not write absent\/out\.onnx: ENOENT/],
    ["run pair.onnx -i x=x.npy", /"ids"/],
    ["run pair.onnx -i x.npy", /NAME=FILE: x, ids/],
    ["run lone.onnx -i z=x.npy", /no input "z"/],
    ["run lone.onnx -i huge.npy", /huge\.npy.*"x".*1e\+39.*too large.*float32/],
    ["run int32.onnx -i ids.npy", /ids\.npy.*int32.*1152921504606846976/],
    ["run int32.onnx -i doubles.npy", /float64/],
    ["run lone.onnx -i objects.npy", /objects\.npy.*not numbers/],
    ["run lone.onnx -i cut.npy", /cut\.npy.*24 bytes, and it has 20/],
    ["run words.onnx -i latin1.json", /latin1\.json.*utf-8/],
    ["run pair.onnx -i inexact.json", /"ids".*quotes/],
    ["run pair.onnx -i x=x.npy -i ids=ids.npy -o all.npy", /--fetch/],
    ["run lone.onnx -i stored.npz", /stored\.npz.*no input "ids"/],
    ["run pair.onnx -i ids=objects.npz", /objects\.npz.*"x".*not numbers/],
    ["run pair.onnx -i cut.npz", /cut\.npz.*cut short/],
    ["run pair.onnx -i flipped.npz", /flipped\.npz.*"x\.npy" is damaged/],
    ["bench audio.onnx", /set --dim samples=SIZE$/m],
    ["bench fifths.onnx", /Reshape.*guessed: batch=1 length=16; set them with --dim/],
    ["bench lone.onnx --dim k=1", /no free dimension "k"; it has n, m/],
  ];
  for (const [line, message] of cases) {
    it(line || "with no arguments", () => {
      const { status, stdout, stderr } = heddle(...line.split(" ").filter(Boolean));
      assert.deepEqual([status, stdout], [1, ""]);
      assert.match(stderr, /^heddle: .*\n$/);
      assert.match(stderr, message);
    });
  }
});
