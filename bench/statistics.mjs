// Summaries of timings.

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (values.length - 1) / 2;
  return (Number(sorted[Math.floor(middle)]) + Number(sorted[Math.ceil(middle)])) / 2;
}

/**
 * The upper quartile over the lower one.
 * @param {number[]} values
 */
export function quartileRatio(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const quarter = Math.floor(values.length / 4);
  return Number(sorted.at(-1 - quarter)) / Number(sorted[quarter]);
}

/** @param {number[]} values */
export const geometricMean = (values) => Math.exp(sum(values.map(Math.log)) / values.length);

/**
 * The geometric mean of some speeds, in which none counts as more than 5. A few cases on which the
 * peer is very slow then cannot hide the others.
 * @param {number[]} speeds
 */
export const cappedMean = (speeds) => geometricMean(speeds.map((speed) => Math.min(speed, 5)));

/**
 * The median of the ratios within rounds, which a drift in the machine's speed leaves alone.
 * @param {number[]} numerators one for each round
 * @param {number[]} denominators
 */
export function medianRatio(numerators, denominators) {
  return median(numerators.map((value, round) => value / Number(denominators[round])));
}
