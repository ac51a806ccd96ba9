// Random tensors come back from safetensors and .npy as they were, and a damaged file gives a
// HeddleError or a valid result.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { HeddleError, ones, tensor, VariableStore, zeros } from "heddle";
import { Adam, Linear, mseLoss, Trainer } from "heddle/nn";
import { campaign, keepFinding, random } from "../../fuzz/campaign.mjs";
import { damageFile, damageText } from "../../fuzz/damage.mjs";
import "../support/helpers.mjs";
import { importSource } from "../support/source.mjs";

const { decodeNpy, encodeNpy } = await importSource("cli/npy.ts");

const INTEGERS = [8, 16, 32, 64].flatMap((bits) => [`int${bits}`, `uint${bits}`]);
const NPY_DTYPES = ["bool", "float16", "float32", "float64", ...INTEGERS];
const SAFETENSORS_DTYPES = [...NPY_DTYPES, "bfloat16", "float8e4m3fn", "float8e5m2", "float8e8m0"];
const NAMES = ["w", "layer.0.bias", "__proto__", "7", 'a"\\\n', "größe 🧵"];
const SAFETENSORS = { offset: 0, width: 8 };
const NPY = { offset: 8, width: 2 };

const bytesOf = ({ data }) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);
const describe = (x) => ({ dtype: x.dtype, shape: x.shape, hex: bytesOf(x).toString("hex") });

function randomTensor(dtypes) {
  const shape = Array.from({ length: random.integer(0, 4) }, () => random.pick([0, 1, 1, 2, 2, 3]));
  const result = zeros(shape, random.pick(dtypes));
  const bytes = bytesOf(result);
  for (const i of bytes.keys()) bytes[i] = random.integer(0, result.dtype === "bool" ? 1 : 255);
  return result;
}

/** What `read` gives, or undefined if it refuses the file properly. */
async function attempt(kind, file, read) {
  try {
    return (await read(file)) ?? true;
  } catch (cause) {
    if (cause instanceof HeddleError && cause.code !== "internal") return undefined;
    throw new Error(`${cause} on ${keepFinding(kind, file)}`, { cause });
  }
}

/** Runs rounds that tell whether their damaged file was taken, and expects both answers. */
async function tally(t, rounds, round) {
  const counts = { taken: 0, refused: 0 };
  for (const _ of rounds) counts[(await round()) ? "taken" : "refused"]++;
  t.diagnostic(JSON.stringify(counts));
  assert.ok(counts.taken > 0 && counts.refused > 0);
}

test("safetensors", (t) =>
  tally(t, campaign(1500, 0.4), async () => {
    const names = NAMES.filter(() => random.chance(0.4));
    const tensors = names.map(() => randomTensor(SAFETENSORS_DTYPES));
    const [saved, loaded] = [new VariableStore(), new VariableStore()];
    for (const [i, value] of tensors.entries()) {
      saved.create(names[i], value);
      loaded.create(names[i], zeros(value.shape, value.dtype));
    }
    const values = () => Promise.all(names.map((name) => loaded.get(name).read()));
    const file = await saved.save();
    await loaded.load(file);
    assert.deepEqual((await values()).map(describe), tensors.map(describe));

    const damaged = damageFile(file, SAFETENSORS, random);
    const isTaken = await attempt("safetensors", damaged, (bytes) => loaded.load(bytes));
    for (const [i, value] of (await values()).entries()) {
      // A refused file changes nothing, and from another each value is some bytes of the file.
      if (!isTaken) assert.deepEqual(describe(value), describe(tensors[i]));
      else if (value.dtype === "bool") assert.ok(value.data.every((flag) => flag <= 1));
      else assert.ok(damaged.includes(bytesOf(value)));
    }
    return isTaken;
  }));

test("a trainer's checkpoint", async (t) => {
  const trainer = new Trainer(new Linear(2, 1), {
    loss: mseLoss,
    optimizer: new Adam({ lr: 0.1 }),
  });
  const step = (batch) => trainer.step(ones([batch, 2]), ones([batch, 1]));
  await step(2);
  await step(3);
  const file = Buffer.from(await trainer.save());
  const start = 8 + file.readUInt32LE();
  const header = JSON.parse(file.subarray(8, start));

  /** The entry of bytes holds the position, as JSON. A damaged one goes at the file's end. */
  function withDamagedProgress() {
    const [name, entry] = Object.entries(header).find(([, { dtype }]) => dtype === "U8");
    const elements = file.subarray(start);
    const text = damageText(elements.toString("latin1", ...entry.data_offsets), random);
    const data_offsets = [elements.length, elements.length + text.length];
    const json = JSON.stringify({
      ...header,
      [name]: { ...entry, shape: [text.length], data_offsets },
    });
    const length = Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer);
    return Buffer.concat([length, Buffer.from(json), elements, Buffer.from(text, "latin1")]);
  }

  await tally(t, campaign(500, 0.2), () => {
    const damaged = random.chance() ? withDamagedProgress() : damageFile(file, SAFETENSORS, random);
    return attempt("checkpoint", damaged, async (bytes) => {
      await trainer.load(bytes);
      // New sizes make it consult the patterns that it has loaded.
      await step(random.integer(1, 4));
    });
  });
  trainer.dispose();
});

test(".npy, against NumPy", async (t) => {
  const script = fileURLToPath(new URL("../../fuzz/read_npy.py", import.meta.url));
  const pending = [];
  function compareWithNumPy() {
    const batch = pending.splice(0);
    const input = batch.map(({ file }) => `${file.toString("hex")}\n`).join("");
    const options = { input, maxBuffer: 2 ** 28 };
    const results = JSON.parse(execFileSync(process.env.HEDDLE_PYTHON, [script], options));
    for (const [i, { file, value, isDamaged }] of batch.entries()) {
      // Heddle reads some headers that NumPy refuses.
      if (isDamaged && results[i] === null) continue;
      assert.deepEqual(describe(value), results[i], JSON.stringify(file.toString("latin1")));
    }
  }

  await tally(t, campaign(2000, 0.4), async () => {
    if (pending.length > 20000) compareWithNumPy();
    const original = randomTensor(NPY_DTYPES);
    const file = encodeNpy(original, "x");
    assert.deepEqual(describe(decodeNpy(file)), describe(original));
    pending.push({ file, value: original });

    const damaged = damageFile(file, NPY, random);
    const value = await attempt("npy", damaged, decodeNpy);
    if (!value) return false;
    assert.doesNotThrow(() => tensor(value.data, value.shape, value.dtype));
    return pending.push({ file: damaged, value, isDamaged: true });
  });
  compareWithNumPy();
});
