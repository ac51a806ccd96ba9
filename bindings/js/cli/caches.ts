// A decoder has a cache input and output for each layer. Lists for people show them as one name.

/** A row of a table: the name of an input or an output, its type, and anything else. */
type Row = readonly [name: string, type: string, ...rest: string[]];

/** What stands before a cache's layer number, the number, and what follows it. */
const CACHE_NAME = /^((?:past|present)\D*)(\d+)(.*)$/s;

/** Fewer caches than this are listed one by one. */
const FEWEST_FOLDED = 4;

/** As in `{0..29}`, or `{2,5,8}` for a model whose layers are of several kinds. */
function layersText(layers: readonly string[]): string {
  const isRange = layers.every((layer, i) => layer === String(Number(layers[0]) + i));
  return isRange && layers.length > 1 ? `{${layers[0]}..${layers.at(-1)}}` : alternatives(layers);
}

/** As in `.decoder.{key,value}`. */
function alternatives(texts: readonly string[]): string {
  if (texts.length === 1) return texts[0]!;
  const starts = Array.from(texts[0]!.matchAll(/[._]/g), ({ index }) =>
    texts[0]!.slice(0, index + 1),
  );
  const shared = starts.findLast((start) => texts.every((text) => text.startsWith(start))) ?? "";
  return `${shared}{${texts.map((text) => text.slice(shared.length)).join(",")}}`;
}

/** One row for caches of one prefix and type, unless its name would stand for any others. */
function folded(rows: readonly Row[]): readonly Row[] {
  if (rows.length < FEWEST_FOLDED) return rows;
  const parts = rows.map(([name]) => CACHE_NAME.exec(name)!);
  const distinct = (part: number) => [...new Set(parts.map((match) => match[part]!))];
  const [layers, endings] = [distinct(2), distinct(3)];
  if (layers.length * endings.length !== rows.length) return rows;
  const name = parts[0]![1] + layersText(layers) + alternatives(endings);
  return [[name, rows[0]![1], `(${rows.length} tensors)`]];
}

/**
 * Replaces the rows of a decoder's caches by one for each type. Its name is written as a shell
 * expands braces: `past_key_values.{0..29}.{key,value}`.
 */
export function foldCaches(rows: readonly Row[]): Row[] {
  const groups = new Map<string | number, Row[]>();
  for (const [i, row] of rows.entries()) {
    const prefix = CACHE_NAME.exec(row[0])?.[1];
    const key = prefix === undefined ? i : `${prefix} ${row[1]}`;
    if (!groups.get(key)?.push(row)) groups.set(key, [row]);
  }
  return [...groups.values()].flatMap(folded);
}
