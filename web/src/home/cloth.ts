// Patterns for the network on the first page to learn.

/** The threads along each side of the cloth. */
export const THREADS = 41;

/** The colours of the threads. */
export const DYES = ["#262875", "#5a5de0", "#f3eee2", "#f5b83d", "#d9503f"];

const MIDDLE = (THREADS - 1) / 2;

/** Where each crossing of two threads is, from the middle, row by row. */
export const CROSSINGS = Array.from({ length: THREADS ** 2 }, (_, index): [number, number] => [
  (index % THREADS) - MIDDLE,
  Math.floor(index / THREADS) - MIDDLE,
]);

/** Each gives the band that a place lies in. The patterns are mirrored, so x and y are positive. */
const MOTIFS: ((x: number, y: number) => number)[] = [
  (x, y) => Math.min(x + y, 2 * MIDDLE - x - y + 12) / 3,
  (x, y) => (Math.max(x, y) - 0.55 * Math.abs(x - y)) / 2.4,
  (x, y) => (Math.abs(x - 10) + Math.abs(y - 10)) / 2.5,
  (x, y) => (y + Math.abs((x % 14) - 7)) / 3,
];

const BANDS = [3, 4, 2, 0, 1, 0, 2, 4, 0, 3, 0, 1];

/** The dye of each crossing in a pattern. Any whole number names one. */
export function pattern(number: number): number[] {
  const motif = MOTIFS[number % MOTIFS.length]!;
  const shift = Math.floor(number / MOTIFS.length);
  const band = (x: number, y: number) => Math.floor(motif(Math.abs(x), Math.abs(y))) + shift;
  return CROSSINGS.map(([x, y]) => BANDS[band(x, y) % BANDS.length]!);
}
