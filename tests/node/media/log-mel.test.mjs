// logMel against transformers' WhisperFeatureExtractor.

import assert from "node:assert/strict";
import { test } from "node:test";
import { logMel } from "heddle/media";
import { distance, EXPECTED } from "./expected.mjs";

// These two are as in fixtures/record.py.
const voice = (length) =>
  Float32Array.from({ length }, (_, i) => {
    const hiss = ((i * i * 31 + i * 17) % 65521) / 65521 - 0.5;
    return 0.5 * Math.sin((i % 20000) ** 2 / 14000 + 1) + 0.001 * hiss;
  });
const chord = (hertz, rate) =>
  Float32Array.from({ length: rate }, (_, i) => {
    const angle = (Math.PI * i) / rate;
    const tones = hertz.reduce((sum, each) => sum + Math.sin(2 * each * angle), 0);
    return 0.2 * Math.sin(angle) ** 2 * tones;
  });

async function assertFeatures(samples, sampleRate, { mels, seconds, frames, data }) {
  const features = await logMel(samples, { sampleRate, mels, seconds });
  assert.deepEqual(features.shape, [1, mels, 100 * seconds]);
  const picked = features.toArray()[0].flatMap((row) => frames.map((frame) => row[frame]));
  const error = distance(picked, new Float32Array(data.buffer));
  assert.ok(error < 1e-3, `off by ${error}`);
}

for (const expected of EXPECTED.voices) {
  test(`${expected.length} samples, in ${expected.mels} mels and ${expected.seconds} s`, () =>
    assertFeatures(voice(expected.length), 16000, expected));
}

// A perfect conversion gives the same tones sampled at 16 kHz, without those that it cannot hold.
for (const rate of [8000, 11025, 22050, 44100, 48000, 96000, 16001]) {
  test(`a chord at ${rate} Hz has the features that it has at 16 kHz`, () => {
    const expected = EXPECTED.chords[rate < 16000 ? 0 : 1];
    const tooHigh = [8050, 10500, 21000].filter((hertz) => hertz < rate / 2);
    return assertFeatures(chord([...expected.hertz, ...tooHigh], rate), rate, expected);
  });
}

test("sound beyond `seconds` is cut off after the rate is converted", async () => {
  const sound = voice(96000);
  const [short, long] = await Promise.all(
    [1, 2].map((seconds) => logMel(sound, { sampleRate: 48000, seconds })),
  );
  // Only the last frame reaches past the cut.
  const start = (features) => features.toArray()[0].flatMap((row) => row.slice(0, 99));
  assert.ok(distance(start(short), start(long)) < 1e-3);
});

test("the defaults are Whisper's, and any array of numbers serves", async () => {
  const sound = voice(1000);
  const expected = await logMel(sound, { sampleRate: 16000, mels: 80, seconds: 30 });
  assert.deepEqual(await logMel([...sound]), expected);
  assert.deepEqual(await logMel(Float64Array.from(sound)), expected);
  assert.deepEqual(await logMel([], { sampleRate: 48000 }), await logMel([0]));
});

test("bad input is refused", async () => {
  for (const [samples, options, message] of [
    [new Int16Array(9), {}, /a Float32Array of one channel, from -1 to 1, not .*Int16Array/],
    [undefined, {}, /the samples must be/],
    [[[0], [0]], {}, /sample 0 must be a number from -1 to 1/],
    [Float32Array.of(0, Number.NaN), {}, /sample 1 must be a number from -1 to 1, not NaN/],
    [[0, 0, 1e30], {}, /sample 2 must be a number from -1 to 1, not 1e\+30/],
    [[0], { sampleRate: 16 }, /sampleRate must be a number from 1000/],
    [[0], { sampleRate: "16000" }, /sampleRate must be an integer/],
    [[0], { mels: 0 }, /mels must be/],
    [[0], { seconds: 0 }, /seconds must be/],
    [[0], { rate: 8000 }, /no option "rate"/],
  ]) {
    await assert.rejects(logMel(samples, options), { code: "invalid-argument", message });
  }
});
