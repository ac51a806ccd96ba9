// The first pass of library/picking.wgsl. It applies the adjustments of operand 1 to the logits, writes
// these scores as result 1, and finds the rank and the id of each part's best.

struct Parameters { count: u32, stretch: u32, adjustments: u32 }

const THREADS = PICK_THREADS;

fn scoreAt(id: u32) -> f32 {
  var low = 0u;
  var high = u.p.adjustments;
  while (low < high) {
    let middle = (low + high) / 2;
    let found = word1(3 * middle);
    if (found == id) {
      let biased = load0(id) + fromBits(word1(3 * middle + 1));
      let penalty = fromBits(word1(3 * middle + 2));
      return select(Div_float32(biased, penalty), biased * penalty, isNegative(biased));
    }
    if (found < id) { low = middle + 1; } else { high = middle; }
  }
  return load0(id);
}

fn cooperate(part: u32, thread: u32) {
  var best = vec2u(~0u);
  let end = min((part + 1) * partLength(), u.p.count);
  for (var id = part * partLength() + thread; id < end; id += THREADS) {
    let score = scoreAt(id);
    store1(id, score);
    if (rankOf(score) < best.x) { best = vec2u(rankOf(score), id); }
  }
  best = bestAcrossThreads(thread, best);
  if (thread < 2) { store0(findingAt(part, thread), i32(best[thread])); }
}
