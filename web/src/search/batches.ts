/** Enough tokens for a run to be efficient, and few enough for progress to show. */
const BATCH_TOKENS = 512;

/**
 * Groups passages of about the same length. Each is padded to the longest of its batch, so in the
 * text's own order much of the work would go on padding.
 */
export function batchesOf<T extends { ids: number[] }>(passages: T[]): T[][] {
  const batches: T[][] = [];
  for (const passage of passages.toSorted((a, b) => a.ids.length - b.ids.length)) {
    const last = batches.at(-1);
    if (last && (last.length + 1) * passage.ids.length <= BATCH_TOKENS) last.push(passage);
    else batches.push([passage]);
  }
  return batches;
}
