// Cuts a recording into the spans that Whisper hears one at a time.

/** Whisper's samples in a second. */
export const SAMPLE_RATE = 16_000;

/** Loudness is measured over a tenth of a second, which fits in a short pause between words. */
const FRAME = SAMPLE_RATE / 10;

/** A frame is silent if its RMS is below this, which is 60 dB under the loudest possible. */
const SILENCE = 1e-3;

/** The silence that is left before and after a sound, since words begin and end softly. */
const MARGIN = 3 * FRAME;

/** Speech makes its loudest frame at least this many times as loud as its quietest, even in noise. */
const CONTRAST = 1.5;

/** A stretch of a recording, in samples. */
export interface Span {
  start: number;
  end: number;
}

function loudnessAt(samples: Float32Array, at: number): number {
  const frame = samples.subarray(at, at + FRAME);
  return Math.sqrt(frame.reduce((sum, sample) => sum + sample * sample, 0) / FRAME);
}

/** The middle of the quietest frame between two places. */
function quietest(samples: Float32Array, from: number, to: number): number {
  let [place, least] = [to, Number.POSITIVE_INFINITY];
  for (let at = to - FRAME; at >= from; at -= FRAME / 4) {
    const loudness = loudnessAt(samples, at);
    if (loudness < least) [place, least] = [at + FRAME / 2, loudness];
  }
  return place;
}

/**
 * The next span of at most `longest` samples, if there is any sound after `from`. Silence is skipped,
 * since Whisper makes up words for it. A span that must be cut short ends at the quietest moment of
 * its last third, so that no word is cut in two.
 */
export function nextSpan(samples: Float32Array, from: number, longest: number): Span | undefined {
  let first = from;
  while (first < samples.length && loudnessAt(samples, first) < SILENCE) first += FRAME;
  if (first >= samples.length) return undefined;
  const start = Math.max(from, first - MARGIN);
  const limit = start + longest;
  const end =
    limit < samples.length ? quietest(samples, limit - longest / 3, limit) : samples.length;
  return { start, end };
}

/** Whether a span is only a hiss or a hum, which Whisper often takes for words. */
export function isSteady(samples: Float32Array, { start, end }: Span): boolean {
  const levels = [];
  // A span may open with its margin of silence.
  for (let at = start + MARGIN + FRAME; at + FRAME <= end; at += FRAME) {
    levels.push(loudnessAt(samples, at));
  }
  // A span of under a second says too little.
  return levels.length > 5 && Math.max(...levels) < CONTRAST * Math.min(...levels);
}
