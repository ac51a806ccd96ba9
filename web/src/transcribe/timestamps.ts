// Whisper writes a span as phrases, each between two tokens that stand for times:
//
//   <|0.00|> The quick brown fox <|2.40|><|2.40|> jumps over the lazy dog. <|4.80|>
//
// If the span ends in the middle of a phrase, it writes only the time at which that phrase starts.

/** The ids that divide Whisper's vocabulary: words come first, then special tokens, and then times. */
export interface Vocabulary {
  /** The first special token, which ends a span's text. */
  end: number;
  /** The token for 0 seconds. */
  zero: number;
}

/** Words, and the seconds from the start of their span at which they begin. */
export interface Phrase {
  start: number;
  words: number[];
}

/** A time token is this many to the second. */
export const TICKS = 50;

const NEVER = Number.NEGATIVE_INFINITY;

/** The logarithm of the sum of the exponentials. */
export function logSumExp(logits: Float32Array): number {
  const most = largest(logits);
  if (most === NEVER) return most;
  let sum = 0;
  for (let i = 0; i < logits.length; i++) sum += Math.exp(logits[i]! - most);
  return most + Math.log(sum);
}

/** The largest logit. */
export function largest(logits: Float32Array): number {
  let most = NEVER;
  for (let i = 0; i < logits.length; i++) if (logits[i]! > most) most = logits[i]!;
  return most;
}

/** Whether the last words are a short run that has been said over and over, as Whisper is prone to. */
function isCircling(words: number[]): boolean {
  const repeats = (period: number) => {
    const tail = words.slice(-Math.max(24, 4 * period));
    const isLong = tail.length >= Math.max(24, 4 * period);
    return isLong && tail.every((word, at) => word === tail[at % period]);
  };
  return Array.from({ length: 16 }, (_, index) => index + 1).some(repeats);
}

/** Forbids the tokens that would break that form after those `written`, as OpenAI's decoder does. */
export function keepForm(logits: Float32Array, written: number[], { end, zero }: Vocabulary): void {
  logits.fill(NEVER, end + 1, zero);
  if (written.length === 0) {
    logits.fill(NEVER, 0, zero).fill(NEVER, zero + TICKS + 1);
    return;
  }
  const [last, before = zero] = [written.at(-1)!, written.at(-2)];
  const latest = written.findLast((token) => token >= zero)!;
  if (last < zero) logits.fill(NEVER, zero, latest + 1);
  else if (before >= zero) logits.fill(NEVER, zero);
  else logits.fill(NEVER, 0, end).fill(NEVER, zero, latest);

  // The chance of a time is spread over many tokens, so they compete with a word together.
  const isTimeDue = logSumExp(logits.subarray(zero)) > largest(logits.subarray(0, zero));
  if (isTimeDue) logits.fill(NEVER, 0, zero);
  if (isCircling(written.filter((token) => token < end))) logits.fill(NEVER, 0, end);
}

/** The phrases of a span, the last of which may still be growing. */
export function phrasesOf(written: number[], { zero }: Vocabulary): Phrase[] {
  const phrases: Phrase[] = [];
  for (const token of written) {
    if (token >= zero) phrases.push({ start: (token - zero) / TICKS, words: [] });
    else phrases.at(-1)!.words.push(token);
  }
  return phrases.filter(({ words }) => words.length > 0);
}

/**
 * The tokens of a span's whole phrases. If the model began another that it did not finish,
 * `resumeAt` is the second from which the sound has to be heard again.
 */
export function settle(written: number[], { zero }: Vocabulary) {
  const isTime = (at: number) => written[at]! >= zero;
  const opening = written.findLastIndex((_, at) => at > 0 && isTime(at) && isTime(at - 1));
  const isClosed = isTime(written.length - 1) && opening !== written.length - 1;
  if (isClosed || opening < 0) return { kept: written, resumeAt: undefined };
  return { kept: written.slice(0, opening), resumeAt: (written[opening - 1]! - zero) / TICKS };
}
