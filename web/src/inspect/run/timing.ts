// One run says little of a model's speed, so the page shows the median of several.

/** A call is made at least three times, unless those would take longer than `LONG_MS`. */
const [LEAST_CALLS, MOST_CALLS, ENOUGH_MS, LONG_MS] = [3, 100, 400, 3000];

/** Repeats a call, and gives the time and the result of the one whose time is the median. */
export async function median<T>(call: () => Promise<T>, signal: AbortSignal) {
  const calls: { ms: number; result: T }[] = [];
  for (let spent = 0; calls.length < MOST_CALLS; ) {
    signal.throwIfAborted();
    const start = performance.now();
    const result = await call();
    calls.push({ ms: performance.now() - start, result });
    spent += calls.at(-1)!.ms;
    if (spent > (calls.length < LEAST_CALLS ? LONG_MS : ENOUGH_MS)) break;
  }
  return calls.sort((a, b) => a.ms - b.ms)[(calls.length - 1) >> 1]!;
}
