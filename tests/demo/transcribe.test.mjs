import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { keepForm, phrasesOf, settle } from "../../web/src/transcribe/timestamps.ts";
import { fixture, folderOf, MISHAPS, serveHub } from "./hub.mjs";
import { getModel, pressAtFirstWords, ready, useFolder } from "./model-card.mjs";
import { download, failure, HOSTILE, pick, press, stat, visit } from "./support.mjs";

// The small Whisper hears each of twelve tones as a number, in spans of six seconds.
const { files, expected } = fixture("whisper");
const { "encoder_model.onnx": encoder, "decoder_model_merged.onnx": decoder, ...texts } = files;
const REPOSITORY = {
  ...texts,
  "onnx/encoder_model.onnx": encoder,
  "onnx/decoder_model_merged_quantized.onnx": decoder,
};

const RATE = 44100;

const stretch = (seconds, at) => Array.from({ length: seconds * RATE }, (_, i) => at(i / RATE));
const silence = (seconds) => stretch(seconds, () => 0);

/** The numbers from `first` to `last`, as tones of 1.2 s with short pauses. */
function counting(first, last, language = "en") {
  const wave = (hertz, time) => 0.3 * Math.sin(2 * Math.PI * hertz * time);
  const accent = (time) => (language === "de" ? wave(expected.whistle, time) : 0);
  const tone = (pitch) => stretch(1.2, (time) => wave(pitch, time) + accent(time));
  return expected.pitches
    .slice(first - 1, last)
    .flatMap((pitch) => tone(pitch).concat(silence(0.2)));
}

/** The words that they stand for. */
const words = (first, last, language = "en") =>
  expected.words[language]
    .split(" ")
    .slice(first - 1, last)
    .join(" ");

function noise(seconds) {
  let state = 1;
  return stretch(seconds, () => {
    state = (state * 48271) % 0x7fffffff;
    return 0.2 * (state / 0x7fffffff - 0.5);
  });
}

/** A stereo WAV file, whose left channel is silent. */
function wav(...parts) {
  const samples = parts.flat();
  const file = Buffer.alloc(44 + 4 * samples.length);
  file.write("RIFF....WAVEfmt \x10\0\0\0\x01\0\x02\0........\x04\0\x10\0data", "latin1");
  file.writeUInt32LE(file.length - 8, 4);
  file.writeUInt32LE(RATE, 24);
  file.writeUInt32LE(4 * RATE, 28);
  file.writeUInt32LE(file.length - 44, 40);
  for (const [i, sample] of samples.entries()) file.writeInt16LE(32767 * sample, 46 + 4 * i);
  return file;
}

/** 37 s. A cut after every six seconds would fall in the middle of a tone. */
const LONG = wav(counting(1, 7), silence(20), counting(8, 12));

async function open(t, options) {
  const hub = await serveHub(t, "Xenova/whisper-tiny", REPOSITORY);
  return { hub, ...(await visit(t, "transcribe", { prepare: hub.prepare, ...options })) };
}

const status = (page, hasText) => page.locator(".heard .status").filter({ hasText }).waitFor();
const heard = async (page) => (await page.locator(".lines p").allTextContents()).join(" ");

async function choose(page, name, buffer) {
  await page.getByLabel("Sound file").setInputFiles({ name, mimeType: "audio/wav", buffer });
}

test("transcribe on the CPU", async (t) => {
  const { page } = await open(t, { gpu: false });
  await getModel(page);
  await ready(page);

  await t.test("stops, and then has each word of a long recording once", async () => {
    await pressAtFirstWords(page, ".lines p", ".heard button");
    await choose(page, "long.wav", LONG);
    await status(page, "Stopped at 0:00 of 0:36");
    assert.match(await heard(page), /^one( two)?$/);

    await press(page, "Transcribe again");
    await status(page, "0:36 of English");
    assert.equal(await heard(page), words(1, 12));
    const eight = page.getByRole("listitem").filter({ hasText: "eight" });
    assert.equal(await eight.getByRole("button").innerText(), "0:29");
    assert.ok(Number.parseFloat(await stat(page, "Tokens a second").innerText()) > 0);
  });

  await t.test("detects the language, unless it is chosen", async () => {
    await choose(page, "german.wav", wav(counting(3, 5, "de")));
    await status(page, "0:04 of German");
    assert.equal(await heard(page), words(3, 5, "de"));
    await page.getByLabel("Language").selectOption("English");
    await status(page, "0:04 of English");
    assert.equal(await heard(page), words(3, 5));
  });

  await t.test("makes up no words for silence or noise", async () => {
    // A burst of noise reaches the model, which doubts it. Silence and a steady hiss do not.
    await choose(page, "nothing.wav", wav(noise(3), silence(9), noise(11)));
    await status(page, "No speech was heard");
    assert.equal(await heard(page), "");
  });
});

// A software GPU takes long over each token, so this has one short span.
test("transcribe on WebGPU", async (t) => {
  const { page } = await open(t);
  await pick(page, "WebGPU");
  await getModel(page);
  await ready(page);
  await choose(page, "german.wav", wav(counting(3, 4, "de")));
  await status(page, "0:02 of German");
  assert.equal(await heard(page), words(3, 4, "de"));
});

test("transcribe survives bad input, hears a microphone, and works with the hub gone", async (t) => {
  const voice = folderOf(t, "voice", { "voice.wav": wav(silence(0.5), counting(4, 5)) });
  const flags = [
    "--use-fake-device-for-media-stream",
    "--deny-permission-prompts",
    `--use-file-for-fake-audio-capture=${join(voice, "voice.wav")}%noloop`,
  ];
  const { page, hub, errors } = await open(t, {
    flags,
    gpu: false,
    viewport: { width: 390, height: 844 },
  });

  await choose(page, `${HOSTILE}.wav`, Buffer.from("These are words, not sounds."));
  await failure(page, `finds no sound that it can read in “${HOSTILE}.wav”`);
  await press(page, "Record");
  await failure(page, "may not use the microphone");

  // The first recorder fails to start, after the microphone has opened.
  await page.context().grantPermissions(["microphone"]);
  const tracks = await page.evaluateHandle(() => {
    const { prototype } = MediaRecorder;
    const [{ start }, tracks] = [prototype, []];
    prototype.start = function () {
      if (tracks.push(...this.stream.getTracks()) === 1) throw new Error("no codec");
      start.call(this);
    };
    return tracks;
  });
  const microphones = () => tracks.evaluate((all) => all.map((track) => track.readyState));
  await press(page, "Record");
  await failure(page, "could not record");
  assert.deepEqual(await microphones(), ["ended"]);

  // A recording waits for the model.
  await press(page, "Record");
  await page
    .getByRole("timer")
    .getByText(/0:0[4-9]/)
    .waitFor();
  await press(page, "Finish");
  await page.getByText("Waiting for the model").waitFor();
  assert.deepEqual(await microphones(), ["ended", "ended"]);
  await page.getByRole("button", { name: "Download 66.1 MB" }).last().waitFor();
  assert.deepEqual(hub.asked, []);
  hub.mishaps.push(MISHAPS.broken);
  await getModel(page);
  await failure(page, "The model did not download");
  for (const error of errors.splice(0)) assert.match(error, /^Failed to load resource/);
  await getModel(page);
  await status(page, "of English");
  assert.equal(await heard(page), words(4, 5));
  assert.equal(readFileSync(await download(page, "Save as text"), "utf8"), `${words(4, 5)}\n`);
  await page.getByText("Kept on this device, 66.1 MB").waitFor();

  hub.close();
  await page.reload();
  await ready(page);
  assert.equal(await heard(page), words(4, 5));
  await choose(page, `${HOSTILE}.wav`, wav(counting(1, 1)));
  await status(page, "0:01 of English");
  assert.equal(await heard(page), words(1, 1));
  assert.equal(await page.locator("#injected").count(), 0);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);

  const use = (name, contents) => useFolder(page, folderOf(t, name, contents));
  await use("half", { ...texts, "decoder_model_merged.onnx": decoder });
  await failure(page, "has decoder_model_merged.onnx, but no encoder_model.onnx");
  await use("other", { ...files, "config.json": '{ "model_type": "t5" }' });
  await failure(page, "is not that of a Whisper");
  await use("optimum", {
    ...files,
    "decoder_model.onnx": "",
    "decoder_with_past_model.onnx": "",
  });
  await choose(page, "more.wav", wav(counting(9, 10)));
  await status(page, "0:02 of English");
  assert.equal(await heard(page), words(9, 10));
});

// The small Whisper writes one phrase for a span, so the form of several is tested without it.
test("a span's tokens keep Whisper's form", async (t) => {
  // Words are 0 and 1, the end is 2, 3 is another special token, and times start at 4.
  const vocabulary = { end: 2, zero: 4 };
  const at = (seconds) => 4 + 50 * seconds;

  await t.test("a phrase that is not finished is heard again", () => {
    const first = [at(0), 0, 1, at(2)];
    const again = { kept: first, resumeAt: 2 };
    assert.deepEqual(settle([...first, at(3)], vocabulary), again);
    assert.deepEqual(settle([...first, at(3), 1], vocabulary), again);
    for (const kept of [[], [at(0), 0], first, [...first, at(3), 1, at(4)]]) {
      assert.deepEqual(settle(kept, vocabulary), { kept, resumeAt: undefined });
    }
    assert.deepEqual(phrasesOf([...first, at(3), 1], vocabulary), [
      { start: 0, words: [0, 1] },
      { start: 3, words: [1] },
    ]);
  });

  await t.test("times come in pairs, and never go back", () => {
    function allowed(written, timeLogit = -9) {
      const logits = Float32Array.of(0, 0, 0, 0, timeLogit, timeLogit, timeLogit);
      keepForm(logits, written, vocabulary);
      return [...logits.keys()].filter((id) => logits[id] > -Infinity);
    }
    assert.deepEqual(allowed([]), [4, 5, 6]);
    assert.deepEqual(allowed([4]), [0, 1, 2]);
    assert.deepEqual(allowed([4, 0]), [0, 1, 2, 5, 6]);
    assert.deepEqual(allowed([4, 0], -0.5), [5, 6]);
    assert.deepEqual(allowed([4, 0, 5]), [2, 5, 6]);
    assert.deepEqual(allowed([4, 0, 5, 5]), [0, 1, 2]);
    // A phrase that goes round in circles has to end.
    const circles = (times) => [4, ...Array(times).fill([0, 1]).flat()];
    assert.deepEqual(allowed(circles(5)), [0, 1, 2, 5, 6]);
    assert.deepEqual(allowed(circles(12)), [2, 5, 6]);
  });
});
